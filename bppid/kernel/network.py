"""A fully connected network, and backpropagation through it.

Units are numbered from the first input to the last output. `weights` holds each layer's matrix
by rows, one row for each unit that it feeds, and then one bias for each unit after the inputs.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, Self

from bppid.kernel.compiler import equation
from bppid.kernel.functions import tanh
from bppid.kernel.lanes import Lanes, maximum, multiply_add
from bppid.kernel.state import Array, State, Zeros

BLOCK = 4  # rows whose gradients `accumulate` adds at once


class Activation(IntEnum):
    TANH = 0
    SIGMOID = 1
    RELU = 2


class Layers(State):
    """The layout and work space of a network. Its owner holds the weights."""

    sizes: Array[int]
    activations: Array[int]  # of each layer after the inputs
    connections: int  # where the biases start in `weights`
    first_output: int
    units: Array[Lanes]  # a row for each evaluation that is to be differentiated
    deltas: Array[Lanes]  # the adjoints of the units' sums, for the last BLOCK rows

    @classmethod
    def sized(cls, width: int, sizes: Sequence[int], hidden: Activation, rows: int = 1) -> Self:
        """Return a network of these layer sizes, inputs first, whose outputs are tanh units."""
        return cls(
            width,
            sizes=sizes,
            activations=[hidden] * (len(sizes) - 2) + [Activation.TANH],
            connections=sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes)),
            first_output=sum(sizes[:-1]),
            units=Zeros(rows, sum(sizes)),
            deltas=Zeros(BLOCK, sum(sizes)),
        )


@equation
def _activate(activation: int, x: Lanes) -> Lanes:
    if activation == Activation.RELU:
        return maximum(x, 0.0)
    if activation == Activation.SIGMOID:
        return 0.5 + 0.5 * tanh(0.5 * x)
    return tanh(x)


@equation
def _derivative(activation: int, value: Lanes) -> Lanes:
    """Return an activation's slope where it gave this value."""
    if activation == Activation.RELU:
        return value > 0.0
    if activation == Activation.SIGMOID:
        return value * (1.0 - value)
    return 1.0 - value * value


@equation
def forward(net: Layers, weights: Array[Any], row: int) -> None:
    """Compute every unit of a row from its inputs."""
    units, bias = net.units, net.connections - net.sizes[0]
    source, weight = 0, 0
    for layer in range(len(net.activations)):
        fan_in, fan_out = net.sizes[layer], net.sizes[layer + 1]
        first = source + fan_in
        for unit in range(first, first + fan_out):
            value = weights[bias + unit]
            for i in range(fan_in):
                value = multiply_add(weights[weight + i], units[row, source + i], value)
            units[row, unit] = value
            weight += fan_in
        for unit in range(first, first + fan_out):
            units[row, unit] = _activate(net.activations[layer], units[row, unit])
        source = first


@equation
def backward(net: Layers, weights: Array[Any], row: int, lowest: int) -> None:
    """Backpropagate from the outputs' adjoints, given in `deltas`, down to layer `lowest`."""
    units, deltas, slot = net.units, net.deltas, row % BLOCK
    first, weight = net.first_output, net.connections
    for layer in range(len(net.activations) - 1, -1, -1):
        fan_in, fan_out = net.sizes[layer], net.sizes[layer + 1]
        for unit in range(first, first + fan_out):
            deltas[slot, unit] *= _derivative(net.activations[layer], units[row, unit])
        if layer < lowest:
            return
        weight -= fan_in * fan_out
        for i in range(fan_in):
            value = 0.0
            for j in range(fan_out):
                value = multiply_add(
                    weights[weight + j * fan_in + i], deltas[slot, first + j], value
                )
            deltas[slot, first - fan_in + i] = value
        first -= fan_in


@equation
def accumulate(net: Layers, gradient: Array[Lanes], row: int) -> None:
    """Add the weights' gradients for the BLOCK rows from `row` on, a multiple of BLOCK."""
    units, deltas, bias = net.units, net.deltas, net.connections - net.sizes[0]
    source, weight = 0, 0
    for layer in range(len(net.activations)):
        fan_in = net.sizes[layer]
        for unit in range(source + fan_in, source + fan_in + net.sizes[layer + 1]):
            block = deltas[0, unit], deltas[1, unit], deltas[2, unit], deltas[3, unit]
            for i in range(fan_in):
                value = gradient[weight + i]
                for slot in range(BLOCK):
                    value = multiply_add(block[slot], units[row + slot, source + i], value)
                gradient[weight + i] = value
            for slot in range(BLOCK):
                gradient[bias + unit] += block[slot]
            weight += fan_in
        source += fan_in
