"""What is declared about an op: its parameters, its rules and its terms."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from . import guard
from .memory import clock, tick
from .node import Edge
from .rule import Rule, caller

Declared = TypeVar("Declared", bound=Callable[..., Any])


class Declaration:
    """The part of an `Op` that says what it is, as opposed to running it."""

    # What every call reads is quicker to reach in slots.
    __slots__ = ("__dict__", "arity", "by_position", "forward_terms", "guarded", "terms", "view")

    def __init__(self, function: Callable[..., Any], *, view: bool = False) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"An op is made from a def. Write one that calls {function!r}.")
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self.name: str = function.__name__
        self.view = view
        self.guarded = not function.__module__.startswith("tinygrad_edu.")
        self.forward = guard.forward(function) if self.guarded else function
        self.rules: dict[str, Rule | None] = {}
        self.by_position: dict[int, Rule] = {}  # the same rules, quicker to find
        self.terms: dict[str, Rule] = {}
        self.forward_terms: list[str] = []
        self.declared = 0  # the time of its latest rule or term
        self._lay_out(inspect.signature(function))

    def _lay_out(self, signature: inspect.Signature) -> None:
        """Give each parameter its place in a node's values. Those that *args collects go last."""
        kinds = {name: parameter.kind.name for name, parameter in signature.parameters.items()}
        if kinds.keys() & {"out", "grad", "position"} or "VAR_KEYWORD" in kinds.values():
            raise TypeError(
                f"{self.name} cannot take **keywords, or a parameter named out, grad or position, "
                "because rules ask for values by name."
            )
        self.signature = signature
        self.variadic = next((name for name in kinds if kinds[name] == "VAR_POSITIONAL"), None)
        self.parameters = [name for name in kinds if name != self.variadic]
        self.keywords = [name for name in kinds if kinds[name] == "KEYWORD_ONLY"]
        self.arity = -1 if self.keywords else len(self.parameters)
        # Where a pass has each value, as Python source (see `caller`).
        self.places = {"grad": "grad", "out": "values[-1]"}
        self.places |= {name: f"values[{i}]" for i, name in enumerate(self.parameters)}
        if self.variadic:
            self.places[self.variadic] = f"values[{len(self.parameters)}:-1]"

    def parameter_at(self, position: int) -> str:
        return self.parameters[position] if position < len(self.parameters) else self.variadic or ""

    def grad(self, *inputs: str) -> Callable[[Declared], Declared]:
        """Declare the rule that turns `grad`, the result's gradient, into that of an input."""
        self._check_names(inputs)

        def declare(function: Declared) -> Declared:
            for name in inputs:
                checked = guard.rule(function, self.name, name) if self.guarded else function
                self.rules[name] = self._rule(checked, several=name == self.variadic)
            self._note_change()
            return function

        return declare

    def no_grad(self, *inputs: str) -> None:
        """Declare that no gradient flows to these inputs, even if they are tracked."""
        self._check_names(inputs)
        self.rules |= dict.fromkeys(inputs)
        self._note_change()

    def term(self, function: Declared) -> Declared:
        """Declare a named value that rules can ask for, computed once for each node.

        The op itself can ask too, by a keyword-only parameter, and backward then reuses the value.
        At higher order it is computed again, in the graph, which keeps second derivatives right.
        """
        name = function.__name__
        if name == "position" or (name in self.places and name not in self.keywords):
            raise TypeError(
                f"A term of {self.name} cannot be named '{name}', which already means something "
                "to its rules. Rename the term or, if the op itself takes it, put that parameter "
                "after a *."
            )
        rule = self._rule(guard.term(function, self.name) if self.guarded else function)
        if name in rule.asks_for():
            raise TypeError(f"The term '{name}' of {self.name} would need its own value.")
        if name in self.keywords:
            self.forward_terms.append(name)
            others = [each for each in self.signature.parameters.values() if each.name != name]
            self._lay_out(self.signature.replace(parameters=others))
        self.terms[name] = rule
        self._note_change()
        return function

    def _rule(self, function: Callable[..., Any], several: bool = False) -> Rule:
        rule = Rule(self, function)
        if "position" in rule.names and not several:
            raise TypeError(
                f"Only the rule for the *args of {self.name} can ask for `position`, which says "
                "which of those it is for."
            )
        return rule

    def _note_change(self) -> None:
        """Drop all that was worked out from the declarations so far, which come in any order."""
        self.declared = clock.last_change = tick()
        rules = enumerate(map(self.rules.get, self.parameters))
        self.by_position = {position: rule for position, rule in rules if rule}
        vars(self).pop("compute", None)
        for rule in filter(None, [*self.terms.values(), *self.rules.values()]):
            rule.forget()

    def _check_names(self, inputs: Sequence[Any]) -> None:
        if not inputs or not all(name in self.signature.parameters for name in inputs):
            known = ", ".join(map(repr, self.signature.parameters))
            raise TypeError(
                f"Name an input of {self.name} ({known}), not {list(inputs)}. A rule starts with "
                f"@{self.name}.grad({known.partition(',')[0]})."
            )

    def rule_at(self, position: int) -> Any:
        """The rule for an argument, or None if it was declared to have no gradient."""
        name = self.parameter_at(position)
        if name not in self.rules:
            raise TypeError(
                f"{self.name} has no gradient rule for '{name}', which requires grad. Declare one "
                f'with @{self.name}.grad("{name}"), or that it has none with '
                f'{self.name}.no_grad("{name}"), or detach() the input.'
            )
        return self.rules[name]

    def reads(self, edges: Iterable[Edge], with_terms: bool = False) -> set[str]:
        """The names of the values that these edges' rules read, given forward's terms or not."""
        rules = [self.rule_at(position) for position, _ in edges]
        return set().union(*[rule.still_reads if with_terms else rule.reads for rule in rules])

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        collected = bound.arguments[self.variadic] if self.variadic else ()
        return (*[bound.arguments[name] for name in self.parameters], *collected)

    def term_value(self, name: str, values: list[Any], grad: Any, terms: dict[str, Any]) -> Any:
        """A term of one node, which is computed when first asked for and then kept in `terms`."""
        if name not in terms:
            terms[name] = self.terms[name].run(values, grad, terms, 0)
        return terms[name]

    @functools.cached_property
    def compute(self) -> Any:
        """`compute(values, terms)` is the forward function alone, on a node's arguments."""
        arguments = [self.places[name] for name in self.parameters if name not in self.keywords]
        arguments += [f"*values[{len(self.parameters)}:]"] if self.variadic else []
        arguments += [f"{name}={self.places[name]}" for name in self.keywords]
        for name in self.forward_terms:
            if early := self.terms[name].asks_for() & {"out", "out_shape", "grad", "grad_shape"}:
                raise TypeError(
                    f"{self.name} itself takes the term '{name}', which therefore cannot ask for "
                    f"{min(early)}: that does not exist yet."
                )
            arguments.append(f"{name}=term({name!r}, [*values, None], None, terms)")
        return caller(self, self.forward, "values, terms", arguments)

    def __repr__(self) -> str:
        return f"<op {self.name}{self.signature}>"

    def __reduce__(self) -> str:
        return self.name  # copied and pickled by name, as a function is
