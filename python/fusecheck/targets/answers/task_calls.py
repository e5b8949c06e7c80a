"""Calls the models of a task in KernelBench's form, at other sizes than its own.

`show --python` copies their source into its scripts, so they use nothing else of fusecheck.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from fusecheck.targets.answers.weights import copy_weights, with_generated

SEED = 42  # KernelBench's own. The same seed gives both models the same weights.
KEPT_MODELS = 8

# `dtype`, `eval` and `copy_weights`, as the options have them, and the plan's `has_state`.
Rules = dict[str, Any]


def set_sizes(assignments: list[tuple[ModuleType, str]], sizes: dict[str, int]) -> None:
    """Each module comes with the source that assigns its constants from `_sizes`."""
    for module, source in assignments:
        vars(module)["_sizes"] = sizes
        exec(source, vars(module))


def models_of(task: ModuleType) -> dict[Any, Any]:
    """By class, device and all else that they depend on, with the most recently used last."""
    models: dict[Any, Any] = vars(task).setdefault("_models", {})
    return models


def built(make: Any, task: ModuleType, device: str, dtype: torch.dtype | None = None) -> Any:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(SEED)
        given = task.get_init_inputs()
        given = [
            v.to(device, dtype if v.is_floating_point() else None) if torch.is_tensor(v) else v
            for v in given
        ]
        torch.manual_seed(SEED)
        return make(*given)


def model_at(
    make: Any, task: ModuleType, sizes: dict[str, int], device: str, weights: str, rules: Rules
) -> Any:
    def build(maker: Any, place: str) -> Any:
        if weights == "initial":
            return built(maker, task, place, rules["dtype"])
        initial = model_at(task.Model, task, sizes, "cpu", "initial", dict.fromkeys(rules))
        return with_generated(lambda: built(maker, task, place, rules["dtype"]), initial)

    models = models_of(task)
    key = make, device, weights, *rules.values(), *sizes.values()
    if key not in models:
        if rules["copy_weights"] and device != "cpu":
            model = built(make, task, device, rules["dtype"])
            copy_weights(build(task.Model, "cpu"), model)
        else:
            model = build(make, device)
        while len(models) >= KEPT_MODELS:
            del models[next(iter(models))]
        models[key] = model.to(device=device, dtype=rules["dtype"])
        if rules["eval"]:
            models[key].eval()
    models[key] = models.pop(key)
    return models[key]


def through_model(
    make: Any,
    task: ModuleType,
    assignments: list[tuple[ModuleType, str]],
    names: list[str],
    rules: Rules,
    run: Callable[..., Any],
) -> Callable[..., Any]:
    """The result takes forward's arguments, the sizes in `names`, a scale and the weights."""

    def call_model(*values: Any) -> Any:
        count = len(values) - len(names) - 2
        sizes = dict(zip(names, values[count:], strict=False))
        set_sizes(assignments, sizes)
        device = next(v.device.type for v in values if isinstance(v, torch.Tensor))
        model = model_at(make, task, sizes, device, values[-1], rules)
        if rules["has_state"] and device != "cpu":
            models_of(task).popitem()  # like the task's model, it starts each call afresh
        return run(model, values[:count])

    return call_model


def state_of(model: Any) -> list[tuple[Any, str, torch.Tensor]]:
    """The tensors that are neither parameters nor buffers, such as a recurrence's hidden one."""
    held = ((part, *entry) for part in model.modules() for entry in vars(part).items())
    return [(part, name, value) for part, name, value in held if type(value) is torch.Tensor]


def run_task(model: Any, inputs: Any) -> Any:
    before, state = torch.get_rng_state(), state_of(model)
    for part, name, value in state:
        setattr(part, name, value.clone())
    try:
        result = model(*inputs)
    finally:
        for part, name, value in state:
            setattr(part, name, value)
    if not torch.equal(before, torch.get_rng_state()):
        raise RuntimeError("Model draws random numbers, which no answer need repeat")
    return result


def running_answer(gradients: bool, streams: bool) -> Callable[..., Any]:
    """As under KernelBench, the current stream is the default one, unless `streams` is set."""

    def run_answer(model: Any, inputs: Any) -> Any:
        # By default cuDNN rounds factors to TF32, which would be blamed on the answer.
        cudnn = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        with cudnn, torch.set_grad_enabled(gradients):
            if streams:
                return model(*inputs)
            callers, default = torch.cuda.current_stream(), torch.cuda.default_stream()
            default.wait_stream(callers)
            try:
                with torch.cuda.stream(default):
                    return model(*inputs)
            finally:
                callers.wait_stream(default)

    return run_answer
