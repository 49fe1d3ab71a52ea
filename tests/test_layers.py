import ast
import os
import sys
from pathlib import Path

import serjax
from tests.toys import python

LAYERS = ["core", "corpora", "features", "learners", "engine", "models", "studies", "reports", "cli"]
CORE_MAY_IMPORT = {"serjax", "jax", "jaxtyping", "flax", "optax", "chex", "numpy", *sys.stdlib_module_names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]


def test_a_folder_imports_only_the_folders_before_it():
    for rank, layer in enumerate(LAYERS):
        for path in (Path(serjax.__file__).parent / layer).rglob("[!_]*.py"):
            for parts in (module.split(".") for module in imports(path)):
                if parts[0] == "serjax" and len(parts) > 1:
                    assert parts[1] not in LAYERS[rank + 1 :], path
                    assert layer != "core" or parts[1] == "core", path
                assert layer != "core" or parts[0] in CORE_MAY_IMPORT, path


def test_importing_loads_nothing_heavy_starts_no_backend_and_changes_no_setting():
    script = """
import sys, serjax
assert not {"jax", "numpy", "pandas"} & set(sys.modules)
import serjax.features.smile
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
[getattr(serjax, name) for name in serjax.__all__], [getattr(serjax.core, name) for name in serjax.core.__all__]
assert before.items() <= jax.config.values.items()
jax.config.update("jax_num_cpu_devices", 5)
assert len(jax.devices("cpu")) == 5
"""
    done = python("-c", script, env={name: value for name, value in os.environ.items() if not name.startswith("JAX_")})
    assert done.returncode == 0, done.stderr
