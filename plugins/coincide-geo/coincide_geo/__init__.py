"""`geo` and `cyclic`: coincidence on the globe and around the clock."""

import coincide
from coincide_geo.circle import CYCLIC
from coincide_geo.sphere import EARTH_RADIUS, GEO, distance

__all__ = ["CYCLIC", "EARTH_RADIUS", "GEO", "distance"]


@coincide.hookimpl
def coincide_detectors() -> list[coincide.Detector]:
    return [GEO, CYCLIC]
