"""A hook of mkdocs: fills the API reference with every name that `taming` exports."""

import taming

HEADINGS = {
    "Workflow": ("app.workflow", "app.robots"),
    "Robots": ("model",),
    "Equations, kernels and strategies": ("dynamics", "kinematics", "math"),
    "Identification": ("app.identification", "app.logs", "identification"),
    "Control": ("app.runs", "app.rehearsal", "adapters.hardware", "app.doctor", "control", "ports"),
    "Systems": ("systems",),
    "Analyses": ("analysis",),
    "Studies and stores": ("app.studies", "studies", "support"),
    "Bridges": ("app.bridges",),
    "Errors": ("errors",),
}


def on_page_markdown(markdown, **_):
    sections = {heading: [f"## {heading}"] for heading in HEADINGS}
    for name in sorted(taming.__all__, key=home):
        heading = next(h for h, packages in HEADINGS.items() if home(name).startswith(packages))
        sections[heading].append(f"::: taming.{name}")
    return markdown.replace("<!-- every name -->", "\n\n".join(map("\n\n".join, sections.values())))


def home(name):
    return getattr(getattr(taming, name), "__module__", name).removeprefix("taming.")
