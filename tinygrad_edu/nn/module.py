"""`Module`: a function with parameters."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar

from ..tensors import Tensor
from ..tensors.conversion import requested_dtype
from ..tensors.dtypes import dtype_of, float16, float32, float64
from ..tensors.gradients import RemovableHandle
from .members import Members, warn_of_hidden_layers
from .parameter import Parameter
from .state import IncompatibleKeys, load_into

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)
Hook = Callable[..., Any]


class HasForward(Protocol[Arguments, Result]):
    """Tells a type checker that calling a module takes and gives what its `forward` does."""

    _hooks: Any

    def forward(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...


class Module:
    """A layer or a whole model. Assign parameters and other modules to it, and write `forward`.

    >>> class Scale(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = nn.Parameter(tg.tensor(3.0))
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(tg.ones(2))
    tensor([3., 3.], grad_fn=<MulBackward0>)

    They stay ordinary attributes, and `parameters()` finds them by looking through those.
    """

    training = True
    _saved: Mapping[str, bool] = {}  # for each buffer, whether it belongs in the state dict
    _hooks: tuple[dict[int, Hook], dict[int, Hook]] | None = None  # before and after forward

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What the module computes. Call the module itself, which also runs its hooks."""
        raise NotImplementedError(
            f"{type(self).__name__} has no forward method. Check its spelling and indentation."
        )

    def __call__(
        self: HasForward[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if self._hooks is None:
            return self.forward(*args, **kwargs)
        before, after = self._hooks
        for hook in list(before.values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)  # type: ignore[assignment]
        output = self.forward(*args, **kwargs)
        for hook in list(after.values()):
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def register_forward_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, inputs)` before `forward`. What it returns replaces the inputs."""
        self._hooks = self._hooks or ({}, {})
        return RemovableHandle(self._hooks[0], hook)

    def register_forward_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, inputs, output)` after it. What it returns replaces the output."""
        self._hooks = self._hooks or ({}, {})
        return RemovableHandle(self._hooks[1], hook)

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(value, Parameter | Module):
            if name in vars(self) and not isinstance(old, Parameter | Module):
                delattr(self, name)  # members are listed in the order in which they became one
        elif value is not None:
            if isinstance(old, Parameter):
                raise TypeError(
                    f"'{name}' is a parameter, and a {type(value).__name__} in its place would not "
                    f"be trained. Assign nn.Parameter(value), or call {name}.copy_(value) under "
                    "no_grad()."
                )
            if isinstance(old, Module):
                check_kind(repr(name), value, Module)
            if name in self._saved:
                check_kind(repr(name), value, Tensor)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        if name in self._saved:
            self._saved = {key: saved for key, saved in self._saved.items() if key != name}

    if TYPE_CHECKING:  # buffers are registered by name, where a type checker cannot see them

        def __getattr__(self, name: str) -> Any: ...

    def _check_member(self, name: str, value: Any, kind: type, replaces: bool) -> None:
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"A member's name must be a string without dots, not {name!r}.")
        if getattr(self, name, None) is not None and not replaces:
            raise KeyError(f"{type(self).__name__} already has an attribute '{name}'.")
        if value is not None:
            check_kind(repr(name), value, kind)

    def add_module(self, name: str, module: Module | None) -> None:
        """Assign a submodule under a name that is computed."""
        self._check_member(name, module, Module, isinstance(vars(self).get(name), Module))
        setattr(self, name, module)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Assign a parameter under a name that is computed."""
        self._check_member(name, param, Parameter, name in self._parameters)
        setattr(self, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, but is converted and, if persistent, saved."""
        self._check_member(name, tensor, Tensor, name in self._saved)
        self._saved = {**self._saved, name: persistent}
        vars(self)[name] = tensor

    def _own(self, kind: type) -> dict[str, Any]:
        """This module's own members of one kind: Module, Parameter, or Tensor for buffers."""
        attributes, buffers = vars(self), self._saved
        if kind is Tensor:
            return {name: attributes[name] for name in buffers if attributes[name] is not None}
        return {
            name: value
            for name, value in attributes.items()
            if isinstance(value, kind) and name not in buffers
        }

    @property
    def _modules(self) -> Members:
        return Members(self, Module, self.add_module)

    @property
    def _parameters(self) -> Members:
        return Members(self, Parameter, self.register_parameter)

    @property
    def _buffers(self) -> Members:
        return Members(self, Tensor, self.register_buffer)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, with their dotted names."""
        memo = set() if memo is None else memo
        if self not in memo:
            if remove_duplicate:
                memo.add(self)
            yield prefix, self
            for name, child in self._own(Module).items():
                yield from child.named_modules(memo, dotted(prefix, name), remove_duplicate)

    def _named(
        self,
        kind: type,
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
        check: bool = False,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            if check:
                warn_of_hidden_layers(self, owner, Module)
            for name, member in owner._own(kind).items():
                if not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield dotted(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted names. One that is shared is listed once."""
        yield from self._named(Parameter, prefix, recurse, remove_duplicate, check=recurse)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted names."""
        return self._named(Tensor, prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly below this one, with their names."""
        return self._named(Module, recurse=False)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Everything that an optimizer should train."""
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors from `register_buffer`."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Module]:
        """The modules directly below this one."""
        for _, child in self.named_children():
            yield child

    def modules(self) -> Iterator[Module]:
        """This module and all below it."""
        return (module for _, module in self.named_modules())

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Call a function on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and below. Dropout and batch normalisation read it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train() only sets a mode, True or False, but got {mode!r}.")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`. It does not stop recording; `no_grad` does."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze all parameters."""
        for _, parameter in self._named(Parameter):
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the parameters' gradients."""
        modules, seen = [self], {id(self)}  # a plain loop, since this runs at every step
        for module in modules:
            for value in vars(module).values():
                if isinstance(value, Parameter) and value._grad is not None:
                    value._grad = None if set_to_none else value._grad.detach_().zero_()
                elif isinstance(value, Module) and id(value) not in seen:
                    seen.add(id(value))
                    modules.append(value)

    def to(
        self, *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False
    ) -> Self:
        """Convert the floating point parameters and buffers, in place. The only device is "cpu"."""
        if (dtype := requested_dtype(args, device, dtype)) is None:
            return self
        if not dtype_of(dtype).is_floating_point:
            raise TypeError(f"A module can only be converted to a floating dtype, not {dtype}.")
        for module in self.modules():
            for parameter in module._own(Parameter).values():
                if parameter.is_floating_point():
                    parameter.data = parameter.data.to(dtype)
            for name, buffer in module._own(Tensor).items():
                if buffer.is_floating_point():
                    setattr(module, name, buffer.to(dtype))
        return self

    def half(self) -> Self:
        """Convert to float16."""
        return self.to(float16)

    def float(self) -> Self:
        """Convert to float32."""
        return self.to(float32)

    def double(self) -> Self:
        """Convert to float64."""
        return self.to(float64)

    def cpu(self) -> Self:
        """The module itself, since there is no other device."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """An error, since there is no other device."""
        return self.to("cuda")

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> OrderedDict[str, Tensor]:
        """The parameters and persistent buffers by name. They share the module's memory."""
        return OrderedDict(
            (prefix + dotted(path, name), tensor if keep_vars else tensor.detach())
            for path, module in self.named_modules(remove_duplicate=False)
            for name, tensor in (module._own(Parameter) | module._own(Tensor)).items()
            if module._saved.get(name, True)
        )

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy saved values in. If any of them does not fit, nothing changes."""
        targets = Module.state_dict(self, keep_vars=True)
        return load_into(targets, state_dict, strict, type(self).__name__)

    def extra_repr(self) -> str:
        """The settings that printing shows between the brackets."""
        return ""

    def _child_lines(self) -> Iterator[str]:
        return (f"({name}): {child!r}" for name, child in self._own(Module).items())

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), list(self._child_lines())
        if len(settings) <= 1 and not children:
            return f"{type(self).__name__}({''.join(settings)})"
        body = "\n".join(["", *settings, *children]).replace("\n", "\n  ")
        return f"{type(self).__name__}({body}\n)"


def dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def check_kind(what: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        found = type(value).__name__
        if isinstance(value, type):
            found = f"the class {value.__name__} itself. Make one: {value.__name__}(...)"
        elif isinstance(value, list) and kind is Module:
            found = "a list. Unpack it, as in Sequential(*layers)"
        elif callable(value) and kind is Module:
            found = "a function. Use a layer, such as nn.ReLU() for relu"
        raise TypeError(f"{what} must be a {kind.__name__}, not {found}.")
