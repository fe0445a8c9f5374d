site_name: taming
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Tutorials:
      - tutorials/hold-an-arm.md
      - tutorials/size-the-motors.md
      - tutorials/identify-an-arm.md
      - tutorials/trot.md
      - tutorials/map-chaos.md
      - coming-from.md
  - Models:
      - robots.md
      - equations.md
      - kernels.md
      - free-bodies.md
      - contact.md
      - identification.md
  - Control:
      - control.md
      - motion.md
      - optimal-control.md
      - predictive-control.md
      - pages.md
  - Simulators and bridges:
      - simulators.md
      - coppeliasim.md
      - gymnasium.md
      - jax.md
      - hardware.md
  - Nonlinear dynamics:
      - systems.md
      - hybrid.md
      - studies.md
      - orbits.md
      - running.md
      - stores.md
  - Reference:
      - conventions.md
      - formats.md
      - theory.md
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
              - "!^(_.*|model_.*|other_keys|require_.*|check_.*|tree|fingerprint|snapped|transform|spatial|from_spatial|traced|formula|positive|joint_torque|named|remarks|formulation|kernels|repeat|reformulated|loop_gaps|actuated_entries|quaternion_joints|flat_entries|contacts|distances|step_with_contacts|by_axis|is_actuated_tree|per_position|per_velocity|bad_quaternion|has_several_axes|has_quaternion|bars|units|forcing|switches|stops|holds|is_driven|PARTS|restored|free_after|other_branch|header|traced_step|between_plans|step_settings)$"
