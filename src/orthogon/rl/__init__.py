"""Compressed policies for Stable-Baselines3. They need the `rl` extra."""

# ruff: noqa: E402
from orthogon._utils._extras import require as _require

_require("orthogon.rl", "rl", "stable_baselines3")

from orthogon.rl._export import export_actor
from orthogon.rl._policies import KamaPolicy, ToeplitzPolicy

__all__ = ["KamaPolicy", "ToeplitzPolicy", "export_actor"]
