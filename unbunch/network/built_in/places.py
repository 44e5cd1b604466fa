"""Made-up places for made-up stops: how each kind is described, and how its riders behave.

The link between the two is of our making. Nothing here is evidence about real stops.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlaceKind:
    boarding: float
    """Relative to an ordinary stop, as is `alighting`."""
    alighting: float
    stops: tuple[tuple[str, str], ...]
    """Names and descriptions."""
    surge_share: float = 0.0
    """Of those who board, the share who come all at once."""


PLACES = {
    "housing": PlaceKind(
        2.2,
        0.6,
        (
            ("Alder Hall", "Residence hall for 900 students, who leave from here all morning"),
            ("Westgate Apartments", "Large blocks of flats whose tenants have no cars"),
            ("Orchard Commons", "Six dormitories around a dining hall; many students wait here"),
            ("Graduate Village", "Dense family housing, where most journeys begin"),
            ("Linden Towers", "High-rise homes for 1,200 residents"),
        ),
    ),
    "education": PlaceKind(
        1.8,
        2.2,
        (
            ("Forum Building", "The largest lecture halls; crowds pour out when classes change"),
            ("Science Quad", "Teaching labs and classrooms that all empty on the hour"),
            ("School of Business", "Packed lectures, with a rush of students between classes"),
            ("Engineering Center", "Classrooms for 3,000 students, who come out in waves"),
            ("Humanities Hall", "Seminar rooms; the stop fills suddenly as each period ends"),
        ),
        surge_share=0.7,
    ),
    "station": PlaceKind(
        3.5,
        3.0,
        (
            ("Transit Center", "Busy hub where crowds change to and from town buses"),
            ("Union Interchange", "Main bus station; riders arrive in bunches off other routes"),
            ("Central Rail Station", "Each train unloads a crowd of commuters"),
            ("Market Street Metro", "Subway entrance with heavy transfers in both directions"),
        ),
        surge_share=0.5,
    ),
    "parking": PlaceKind(
        1.6,
        0.3,
        (
            ("Commuter Lot", "Park-and-ride lot where drivers leave their cars and board"),
            ("East Deck", "Parking garage that fills steadily through the morning"),
            ("Lot 44", "Remote surface parking for 800 cars"),
            ("Ring Road P+R", "Motorists park here and take the bus into town"),
        ),
    ),
    "work": PlaceKind(
        0.5,
        1.6,
        (
            ("Administration", "Staff offices, where people get off to go to work"),
            ("Innovation Park", "Company offices whose employees arrive in the morning"),
            ("County Building", "Government offices with 600 clerks"),
            ("Foundry Road", "Factories and warehouses; workers alight here"),
        ),
    ),
    "shopping": PlaceKind(
        1.2,
        1.3,
        (
            ("College Avenue", "Shops and cafes, with customers coming and going"),
            ("Riverside Mall", "Department stores and a food court"),
            ("Market Square", "Supermarket, bakery and restaurants with steady trade"),
            ("High Street", "A row of retail stores"),
        ),
    ),
    "health": PlaceKind(
        0.7,
        1.1,
        (
            ("Student Health", "Clinic and pharmacy, with patients arriving one by one"),
            ("St Anne's", "Hospital main entrance, used by nurses and visitors"),
            ("Eye Institute", "Outpatient surgery and doctors' practices"),
            ("Cancer Center", "Treatment wards with appointments all day"),
        ),
    ),
    "leisure": PlaceKind(
        0.3,
        0.4,
        (
            ("Stadium", "Football ground, deserted except on game days"),
            ("Arboretum", "Quiet gardens and trails, with few visitors"),
            ("Tennis Courts", "Sports fields that are hardly used in the morning"),
            ("Boathouse", "Lakeside park with an occasional walker"),
        ),
    ),
    "street": PlaceKind(
        0.3,
        0.3,
        (
            ("Mill Road & Third", "A pole on the verge, with nothing nearby"),
            ("Curtin & Bigler", "Plain street corner that is seldom used"),
            ("Porter Road", "Roadside stop between empty fields"),
            ("North Gate", "Minor junction where buses rarely pick anyone up"),
        ),
    ),
}
"""By the `place` tag that each was written to deserve."""
