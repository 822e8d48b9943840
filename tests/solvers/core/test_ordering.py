import dualgap as dg
from dualgap.solvers.core.ordering import in_turn
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.smooth.methods import NEWTON
from tests.samples import blobs


def test_the_rest_are_priced_only_if_a_method_of_cost_zero_fails():
    problem, priced = dg.Logistic(*blobs(), C=1), []
    rival = Method("rival", NEWTON.solve, cost=lambda _: priced.append(1) or 1.0)
    for solve, route in ((NEWTON.solve, ["first"]), (lambda *_: None, ["first", "rival"])):
        run = Run(problem, 1e-6)
        in_turn(run, [Method("first", solve, cost=lambda _: 0.0), rival], None)
        assert run.certified
        assert (run.route, len(priced)) == (route, len(route) - 1)
