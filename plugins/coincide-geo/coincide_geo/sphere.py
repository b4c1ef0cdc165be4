"""`geo(lat, lon, km=5)`: places coincide when the great circle between them is short enough."""

import math
from functools import partial

import numpy as np

from coincide import CoincideError, Column, Comparison, Detector, coordinates, width_along
from coincide_geo.arcs import within_angle

EARTH_RADIUS = 6371.0088  # the mean radius, in kilometres


def distance(
    lat1: float, lon1: float, lat2: float, lon2: float, radius: float = EARTH_RADIUS
) -> float:
    """Return the kilometres between two places given in degrees, by the haversine formula."""
    if lat1 == lat2 and (abs(lat1) == 90 or (lon1 - lon2) % 360 == 0):
        return 0.0  # one place under two names, which rounding would set a nanometre apart
    lat1, lon1, lat2, lon2 = map(math.radians, (lat1, lon1, lat2, lon2))
    north, east = math.sin((lat2 - lat1) / 2), math.sin((lon2 - lon1) / 2)
    haversine = north**2 + math.cos(lat1) * math.cos(lat2) * east**2
    return 2 * radius * math.asin(math.sqrt(min(haversine, 1.0)))


def _degrees(column: Column, what: str, most: int, hint: str) -> np.ndarray:
    if column.kind in ("date", "vector"):
        raise CoincideError(f"{column.name!r} must hold a {what} in degrees, one for each row.")
    values = coordinates(column)[:, 0]
    if len(beyond := values[np.abs(values) > most]):
        raise CoincideError(
            f"{column.name!r} holds {beyond[0]:g}, but a {what} lies between -{most} and {most} "
            f"degrees. {hint}"
        )
    return values


def _angle(lat: Column, km: float, radius: float) -> float:
    if width_along(lat, radius) == 0:
        raise CoincideError("The sphere's radius must be above 0.")
    return min(width_along(lat, km) / radius, math.pi)


def _geo(lat: Column, lon: Column, *, km: float = 5, radius: float = EARTH_RADIUS) -> Comparison:
    lats = _degrees(lat, "latitude", 90, "The latitude comes first: geo(lat, lon).")
    lons = _degrees(lon, "longitude", 360, "If it stands for an unknown place, make it missing.")
    north, east = np.radians(lats), np.radians(lons)
    ring = np.cos(north)
    directions = np.array([ring * np.cos(east), ring * np.sin(east), np.sin(north)]).T

    def exact(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        places = (part.tolist() for part in (lats[i], lons[i], lats[j], lons[j]))
        return np.fromiter(map(partial(distance, radius=radius), *places), float, len(i)) <= km

    return within_angle(directions, _angle(lat, km, radius), exact)


def _cap_area(lat: Column, lon: Column, *, km: float = 5, radius: float = EARTH_RADIUS) -> float:
    return 4 * math.pi * (radius * math.sin(_angle(lat, km, radius) / 2)) ** 2


GEO = Detector("geo", _geo, _cap_area, summary="The places are at most `km` apart on the globe.")
