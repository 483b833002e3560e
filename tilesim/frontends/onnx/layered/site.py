"""A site is a node that works on data, with its operands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layered.formulas import Formula, Value, computed
from tilesim.frontends.onnx.layered.tensors import Draft, Tensor
from tilesim.frontends.onnx.nodes import Node
from tilesim.frontends.onnx.views import Unsupported
from tilesim.spec.frozen import frozen

Term = Value | NDArray[Any]


@frozen
class Site:
    """A node's data is in `values`, and its constants are its own operands."""

    draft: Draft
    node: Node
    values: list[Value | None]
    is_boolean: list[bool]

    def value(self, position: int = 0) -> Value:
        if (value := self.values[position]) is None:
            raise Unsupported(
                f"its input `{self.node.proto.input[position]}` is a constant, where data is expected"
            )
        return value

    def tensor(self, position: int = 0) -> Tensor:
        return computed(self.draft, self.value(position))

    def term(self, position: int) -> Term:
        value = self.values[position]
        if (
            value is None
            and np.isnan(numbers := self.node.constant(position).values.astype(np.float64)).any()
        ):
            raise ValueError(f"`{self.node.proto.input[position]}` holds NaN")
        return numbers if value is None else value

    def formula(self, use: str, *operands: Term, **keys: Any) -> Formula:
        return Formula(
            use,
            tuple(each if isinstance(each, Value) else np.asarray(each) for each in operands),
            keys,
            self.draft.origin,
        )

    def axis(self, number: int) -> int:
        return range(len(self.value().shape))[number]
