"""Named SymPy expressions as plain text or as a LaTeX document."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

_LATEX_LINE = 75  # Visible characters, about what fits the page.
_LATEX_SPECIAL = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
_LATEX_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX_SPECIAL |= {sign: f"\\{sign}" for sign in "#$%&_{}"}


class SheetSection(NamedTuple):
    """A heading and notes, which may hold any text, and then pairs of a symbol and its value."""

    title: str
    notes: Sequence[str] = ()
    equations: Sequence[tuple[Any, Any]] = ()


def entries(name: str, matrix: Any, symmetric: bool = False) -> list[tuple[Any, Any]]:
    """Return the entries that are not zero, as M_12 and so on; of a symmetric matrix, one half."""
    glue = "," if max(matrix.shape) > 9 else ""
    return [
        (sympy.Symbol(f"{name}_{i + 1}{f'{glue}{j + 1}' if matrix.cols > 1 else ''}"), matrix[i, j])
        for i in range(matrix.rows)
        for j in range(i if symmetric else 0, matrix.cols)
        if matrix[i, j] != 0
    ] or [(sympy.Symbol(name), sympy.S.Zero)]


@dataclass(frozen=True)
class MathPrinter:
    """Decimals get `digits` significant digits. Terms with a symbol of `leading[0]` come first."""

    digits: int
    leading: Sequence[Iterable[Any]] = ()

    def text(self, sections: Iterable[SheetSection]) -> str:
        show = self._printer(StrPrinter)
        blocks = []
        for title, notes, equations in sections:
            lines = [f"# {' '.join(line.split())}" for line in (title, *notes)]
            lines += [f"{name} = {' '.join(self._terms(x, show))}" for name, x in equations]
            blocks.append("\n".join(lines))
        return "\n\n".join(blocks) + "\n"

    def latex(self, sections: Iterable[SheetSection]) -> str:
        lines = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}"]
        lines += [r"\usepackage{amsmath}", r"\allowdisplaybreaks", r"\begin{document}"]
        for title, notes, equations in sections:
            lines += [rf"\section*{{{_escaped(title)}}}", *(f"{_escaped(n)}\n" for n in notes)]
            if equations:
                lines += [r"\begin{align*}", self.aligned(equations), r"\end{align*}"]
        return "\n".join([*lines, r"\end{document}", ""])

    def aligned(self, equations: Iterable[tuple[Any, Any]]) -> str:
        """Return the lines of a LaTeX alignment, with long sums broken to fit a page."""
        show = self._printer(LatexPrinter)
        rows = (f"{show(name)} &= {_wrapped(self._terms(x, show))}" for name, x in equations)
        return " \\\\\n".join(rows)

    def _terms(self, expression: Any, show: Any) -> Iterator[str]:
        def place(term: Any) -> list[bool]:
            return [term.free_symbols.isdisjoint(group) for group in self.leading]

        for i, term in enumerate(sorted(sympy.Add.make_args(expression), key=place)):
            negative = term.as_coeff_Mul()[0] < 0
            sign = ("- " if negative else "+ ") if i else ("-" if negative else "")
            text = show(term)
            yield sign + (text[1:].lstrip() if negative else text)

    def _printer(self, base: Any) -> Any:
        def decimal(printer: Any, number: Any) -> str:
            text = f"{float(number):.{max(1, self.digits)}g}"
            if base is StrPrinter:
                return text
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)

        return type("Printer", (base,), {"_print_Float": decimal})().doprint


def _wrapped(terms: Iterable[str]) -> str:
    lines, width = [""], 0
    for term in terms:
        size = len(re.sub(r"\\(left|right|d?dot)|[{}_^ ]|(?<=\\)[a-z]+(?=[a-z]{2})", "", term))
        if width and width + size > _LATEX_LINE:
            lines.append("")
            width = 0
        lines[-1], width = f"{lines[-1]} {term}".lstrip(), width + size
    return " \\\\\n  &\\quad ".join(lines)


def _escaped(text: str) -> str:
    return "".join(_LATEX_SPECIAL.get(sign, sign) for sign in " ".join(text.split()))
