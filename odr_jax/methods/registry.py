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
_QUICK_STARTS = {"network": "network.quick_start:QuickStart"}
NAMES = tuple(_METHODS)


def method_class(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{_METHODS[name][0]}")


def model_class(name: str, quick: bool = False) -> Any:
    place = _QUICK_STARTS[name] if quick and name in _QUICK_STARTS else _METHODS[name][1]
    return pkgutil.resolve_name(f"{__package__}.{place}")
