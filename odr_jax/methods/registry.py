"""The methods by config name. Each is imported when it is asked for, with only its libraries."""

import pkgutil
from typing import Any

_METHODS = {
    "network": ("network.method:NetworkMethod", "network.model:NetworkModel"),
    "ridge": ("ridge.method:RidgeMethod", "ridge.model:RidgeModel"),
    "svr": ("nystroem.method:SvrMethod", "nystroem.model:NystroemModel"),
    "gpr": ("nystroem.method:GprMethod", "nystroem.model:NystroemModel"),
    "parafac2": ("linear.parafac2:Parafac2Method", "linear.model:LinearModel"),
    "svm": ("linear.raw:RawSvmMethod", "linear.model:LinearModel"),
    "random": ("chance:RandomMethod", "chance:RandomModel"),
}
NAMES = tuple(_METHODS)


def method_class(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{_METHODS[name][0]}")


def model_class(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{_METHODS[name][1]}")
