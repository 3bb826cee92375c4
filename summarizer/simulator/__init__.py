"""A lung ultrasound simulator that knows the truth for every frame."""

from summarizer.simulator.loops import Condition, SimulatedLoop, simulate, simulate_sweep

__all__ = ["Condition", "SimulatedLoop", "simulate", "simulate_sweep"]
