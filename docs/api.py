"""A hook of mkdocs: fills the API reference with every name that `taming` exports."""

import taming

HEADINGS = {
    "Workflow": ("app.workflow", "app.robots"),
    "Robots": ("model",),
    "Equations, kernels and strategies": ("dynamics", "kinematics"),
    "Identification": ("app.identification", "control.identification"),
    "Control": ("app.control", "app.simulators", "control", "ports"),
    "Systems": ("systems",),
    "Analyses": ("analysis",),
    "Studies and stores": ("app.studies", "adapters"),
    "Errors": ("errors",),
}


def on_page_markdown(markdown, **_):
    sections = {heading: [f"## {heading}"] for heading in HEADINGS}
    for module, names in taming._NAMES.items():
        heading = next(h for h, packages in HEADINGS.items() if module.startswith(packages))
        sections[heading] += [f"::: taming.{name}" for name in names]
    return markdown.replace("<!-- every name -->", "\n\n".join(map("\n\n".join, sections.values())))
