from tests.networks import corridor_network, network_of, pattern, trips_of, two_way_network
from unbunch.network.corridors import find_corridors
from unbunch.network.layout import lay_out


def corridors(network):
    return [(each.route_ids, each.stops) for each in find_corridors(network, lay_out(network))]


def routes_along(*stops):
    patterns = [pattern(own, route=n) for n, own in enumerate(stops)]
    trips = [trip for n in range(len(stops)) for trip in trips_of(n, 2, f"{n}-")]
    return network_of(patterns, trips, routes="ABC"[: len(stops)])


def test_two_routes_on_one_street_share_all_of_it():
    assert corridors(corridor_network(stops=4)) == [(("R", "Q"), (0, 1, 2, 3))]


def test_a_corridor_ends_where_a_route_joins():
    found = corridors(routes_along(range(10), range(2, 12), [20, 6, 7, 8, 9]))
    assert found == [(("A", "B"), (2, 3, 4, 5, 6)), (("A", "B", "C"), (6, 7, 8, 9))]


def test_routes_that_cross_or_run_the_other_way_share_no_street():
    assert corridors(routes_along(range(6), [10, 2, 3, 11], range(5, -1, -1))) == []
    assert corridors(two_way_network()) == []
