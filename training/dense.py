"""A linear layer with a ReLU, which takes half the time to train on AMD processors.

torch multiplies matrices with MKL, which leaves their widest instructions unused. oneDNN, which
torch also carries, uses them on any make. The arithmetic is the same, in 32 bits.
"""

from typing import Any

import torch
from torch import Tensor, nn

_ONE_DNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
NARROW = 64
"""In a layer with no more outputs than this, a call to oneDNN costs more than it saves."""


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if self.out_features <= NARROW or not _ONE_DNN or torch.compiler.is_exporting():
            return super().forward(input).relu()
        output: Tensor = _LinearRelu.apply(input, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return output


class _LinearRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        output = _linear(input, weight, bias, "relu")
        context.save_for_backward(input, weight, output)
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, output = context.saved_tensors
        gradient = torch.ops.aten.threshold_backward(gradients[0], output, 0)
        of_input, of_weights, _ = context.needs_input_grad
        return (
            _linear(gradient, weight.T) if of_input else None,
            _linear(gradient.T, input.T) if of_weights else None,
            gradient.sum(0) if of_weights else None,
        )


def _linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none"
) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(input, weight, bias, then, [], "")
    return output
