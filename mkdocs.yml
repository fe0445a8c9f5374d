site_name: taming
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - robots.md
  - equations.md
  - kernels.md
  - free-bodies.md
  - contact.md
  - conventions.md
  - control.md
  - pages.md
  - simulators.md
  - coppeliasim.md
  - gymnasium.md
  - jax.md
  - identification.md
  - systems.md
  - hybrid.md
  - studies.md
  - orbits.md
  - running.md
  - stores.md
  - formats.md
  - performance.md
  - architecture.md
  - compatibility.md
  - api.md
hooks: [docs/api.py]
exclude_docs: "*.py*"
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_missing_types: false }
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_if_no_docstring: true
            separate_signature: true
            filters:  # What the package's own layers ask of each other is not for users.
              - "!^(_.*|model_.*|other_keys|require_.*|check_.*|tree|fingerprint|snapped|transform|spatial|from_spatial|traced|formula|positive|joint_torque|named|remarks|formulation|step_settings|kernels|repeat|reformulated|loop_gaps|actuated_entries|quaternion_joints|flat_entries|contacts|distances|step_with_contacts|by_axis|is_actuated_tree|per_position|per_velocity|bad_quaternion|has_several_axes|has_quaternion|header)$"
