"""The five parameters of the PID law."""

from typing import NamedTuple, Self


class Tuning(NamedTuple):
    """Continuous parallel gains, Kp + Ki/s + Kd s, with setpoint weight b and filter time tf."""

    kp: float
    ki: float
    kd: float
    b: float
    tf: float

    @classmethod
    def parallel(
        cls, kp: float, ki: float, kd: float, b: float | None = None, tf: float | None = None
    ) -> Self:
        """Return the tuning with these gains. By default b = 1 and tf = |Kd / Kp| / 10."""
        if tf is None:
            tf = abs(kd / kp) / 10 if kp else 0.0
        return cls(kp, ki, kd, 1.0 if b is None else b, tf)

    @classmethod
    def standard(
        cls, kc: float, ti: float, td: float, b: float | None = None, tf: float | None = None
    ) -> Self:
        """Return the tuning Kc (1 + 1 / (Ti s) + Td s). An infinite Ti means no integral."""
        return cls.parallel(kc, kc / ti, kc * td, b, tf)
