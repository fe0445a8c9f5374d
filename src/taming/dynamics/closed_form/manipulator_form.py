"""What follows from M q̈ + C q̇ + G + F = τ in SymPy, be it a robot's or a Lagrangian's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import sympy

from taming.algebra.exact.sympy_form import to_sympy
from taming.algebra.exact.typesetting import SheetSection, Typeset, entries
from taming.dynamics.closed_form.hamilton import Canonical, HamiltonEquations
from taming.dynamics.closed_form.oscillations import LinearEquations, NormalModes, linearized
from taming.errors import InputError, suggestion
from taming.model.pose import to_value

Pose: TypeAlias = Sequence[Any] | Mapping[Any, Any] | None


class ManipulatorForm(Typeset):
    """A subclass gives the symbols, the terms of the equation, and the methods left open."""

    q: tuple[Any, ...]
    qd: tuple[Any, ...]
    qdd: tuple[Any, ...]
    tau: tuple[Any, ...]
    M: Any
    C: Any
    G: Any
    F: Any
    torque: Any

    @property
    def header(self) -> SheetSection:
        """The title and the notes that come before the printed terms."""
        raise NotImplementedError

    def hamilton(self, solved: bool = True) -> HamiltonEquations:
        """Return the Hamiltonian and Hamilton's equations.

        Args:
            solved: Whether q̇ is eliminated through M⁻¹. If not, the result is in terms of q̇.

        Raises:
            TooLargeError: If M⁻¹ is too long to write out, as it is for most spatial arms.
        """
        self._require_free_coordinates("Hamilton's form")
        p = tuple(sympy.Symbol(f"p_{q}") for q in self.q)
        if taken := {str(x) for x in p} & {str(x) for x in (*self.q, *self._parameters())}:
            raise InputError(f"{min(taken)} is the name of a momentum. Rename that symbol.")
        return HamiltonEquations.of(self.q, self.qd, p, self.M, self._canonical(), solved)

    def linearize(
        self, q: Pose = None, parameters: Mapping[Any, Any] | None = None
    ) -> LinearEquations:
        """Return M δq̈ + D δq̇ + K δq = δτ, for small motions about rest at `q`.

        Args:
            q: A number or an expression for each coordinate, or a mapping for some. The default
                is zero.
            parameters: Numbers or expressions to put in place of some symbols.
        """
        self._require_free_coordinates("Linearising in symbols")
        if q is not None and not isinstance(q, Mapping):
            values = list(q) if isinstance(q, Iterable) and not isinstance(q, str) else [q]
            if len(values) != len(self.q):
                raise InputError(f"q needs a value for each of {', '.join(map(str, self.q))}.")
            q = dict(zip(self.q, values, strict=True))
        known = self._parameters()
        given = _values(parameters or {}, known, "parameter", known)
        rest = _values(q or {}, self.q, "coordinate", known)
        point = {x: rest.get(x, sympy.S.Zero).xreplace(given) for x in self.q}
        if any(value.has(*self.q, *self.qd) for value in (*point.values(), *given.values())):
            raise InputError("A value for q or for a parameter cannot depend on the state.")
        return linearized(self.M, self._first_order(), point, self.qd, given)

    def normal_modes(
        self, q: Pose = None, parameters: Mapping[Any, Any] | None = None
    ) -> NormalModes:
        """Return the undamped modes about the equilibrium `q`. The arguments are `linearize`'s.

        Raises:
            InputError: If `q` is no equilibrium, or the frequencies have no closed form.
        """
        linear = self.linearize(q, parameters)
        linear.require_equilibrium()
        return linear.normal_modes()

    def _require_free_coordinates(self, user: str) -> None:
        """Raise an error if the entries of q are not independent."""

    def _constraints(self) -> dict[str, SheetSection]:
        return {}

    def _canonical(self) -> Canonical:
        raise NotImplementedError

    def _first_order(self) -> Any:
        """Return C q̇ + G + F, or anything that equals it to first order in q̇."""
        raise NotImplementedError

    def _parameters(self) -> Sequence[Any]:
        raise NotImplementedError

    def _sheet(self) -> list[SheetSection]:
        """The whole equations are included only where they are short."""
        is_short = len(self.q) <= 3 or len(self.qd) < len(self.q) <= 7
        whole = [motion_section(self)] if is_short else []
        return [self.header, *term_sections(self).values(), *whole]

    def _summary(self) -> list[SheetSection]:
        return [motion_section(self)]

    def _leading(self) -> Sequence[Iterable[Any]]:
        return self.qdd, self.qd


def _values(
    given: Mapping[Any, Any], symbols: Sequence[Any], what: str, parameters: Sequence[Any]
) -> dict[Any, Any]:
    """Return `given` in SymPy. Its keys, and the parameters in its values, are matched by name."""
    named, own, found = {x.name: x for x in symbols}, {x.name: x for x in parameters}, {}
    for key, raw in given.items():
        if (name := str(getattr(key, "name", key))) not in named:
            raise InputError(f"No {what} is called {name!r}. {suggestion(name, named)}")
        value = raw if isinstance(raw, sympy.Expr) else to_sympy(to_value(raw), fractions=True)
        found[named[name]] = value.xreplace({x: own.get(x.name, x) for x in value.free_symbols})
    return found


def term_sections(eq: ManipulatorForm) -> dict[str, SheetSection]:
    sections = {
        "M": SheetSection(
            "Mass matrix, which is symmetric", (), entries("M", eq.M, symmetric=True)
        ),
        "C": SheetSection("Coriolis matrix", (), entries("C", eq.C)),
        "G": SheetSection("Gravity torque", (), entries("G", eq.G)),
    }
    if any(eq.F):
        sections["F"] = SheetSection("Friction and springs", (), entries("F", eq.F))
    return sections | eq._constraints()


def motion_section(eq: ManipulatorForm) -> SheetSection:
    cut = " of the tree, with its loops cut" if eq._constraints() else ""
    return SheetSection(f"Equations of motion{cut}", (), [*zip(eq.tau, eq.torque, strict=True)])
