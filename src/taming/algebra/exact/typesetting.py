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
    """Decimals get `digits` significant digits. Terms with a symbol of `leading[0]` come first.

    In LaTeX, a symbol named x_dot or x_ddot is an x with dots over it.
    """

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

        def dotted(printer: Any, symbol: Any) -> str:
            if not (match := re.fullmatch(r"(.+)_(d?dot)", symbol.name)):
                return str(sympy.latex(symbol))
            name = re.sub(r"(?<=.)(?=_|\d*$)", match[2], match[1], count=1)
            return str(sympy.latex(sympy.Symbol(name)))

        methods = {"_print_Float": decimal} | (
            {} if base is StrPrinter else {"_print_Symbol": dotted}
        )
        return type("Printer", (base,), methods)().doprint


class Typeset:
    """Equations that print themselves: as text, as a LaTeX document, and in a notebook."""

    def text(self, digits: int = 6) -> str:
        """Return the equations, one to a line, with `digits` significant digits."""
        return MathPrinter(digits, self._leading()).text(self._sheet())

    def latex(self, digits: int = 6) -> str:
        """Return the equations as a LaTeX document."""
        return MathPrinter(digits, self._leading()).latex(self._sheet())

    def __repr__(self) -> str:
        return MathPrinter(6, self._leading()).text(self._summary()).rstrip()

    def _repr_latex_(self) -> str:
        equations = (pair for section in self._summary() for pair in section.equations)
        lines = MathPrinter(6, self._leading()).aligned(equations)
        return rf"$$\begin{{aligned}}{lines}\end{{aligned}}$$"

    def _sheet(self) -> list[SheetSection]:
        raise NotImplementedError

    def _summary(self) -> list[SheetSection]:
        """Return what a prompt or a notebook shows."""
        return self._sheet()

    def _leading(self) -> Sequence[Iterable[Any]]:
        return ()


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
