"""A seeded day in the life of one set: releases, good and bad, and whatever goes wrong around them."""

import signal
from collections import Counter

from tests.cluster.autoscaler import hpa_on_load
from tests.rollout.exhaustive import fewest_startups
from tests.simulation.autoscaler import Autoscaler
from tests.simulation.server import SCALERS
from tests.simulation.sets import mixed
from tests.simulation.world import CHECKS, HOUR, MINUTE, World
from tests.support import STRATEGIES

ROLES = ("prefill", "decode")
# Of each of these a good release gets so few, and so short, that they do not add up to its failure-limit.
_MOST_FAULTS = 4


class Scenario:
    def __init__(self, rng, *, pre_pull=False, small_prefill=False):
        self.rng, self.story, self.tally, self.pre_pull = rng, [], Counter(), pre_pull
        # The GPUs of one pod of each role.
        self.pods = [4 if small_prefill else 8, 8]
        self._choose_fleet()
        nodes = [8] * (self.capacity // 8) if pre_pull else [self.capacity]
        self.world = World(nodes, lag=lambda: rng.choice((0.02, 0.02, 0.05, 0.5)))
        self.world.on_spawn = self._connect
        self.world.timeline.shortest_nap = rng.choice((0, 1.2, 1.2, 1.2, 1.2, 1.2))
        self.start = rng.choice((20, 20, 2 * MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE))
        self.autoscaler = None
        if self.slices == 1 and rng.random() < 0.5:
            self.autoscaler = Autoscaler(self.world, load=self.replicas[0])
            self.world.server.forbidden = {("create", SCALERS)} if rng.random() < 0.2 else set()
            self.story.append(f"prefill is autoscaled, and {self.world.server.forbidden} is forbidden")
        self.errors_until = self.calm_since = 0
        # The image that was last asked for, and the last command that drives.
        self.wanted, self.driver = "a", None

    def _choose_fleet(self):
        rng = self.rng
        self.strategy, self.slices, self.size = (
            rng.choice(STRATEGIES),
            rng.choice((1, 1, 2)),
            rng.choice((1, 1, 2)),
        )
        while True:
            self.replicas = [rng.randint(1, 4), rng.randint(1, 3)]
            self.surge, self.unavailable = rng.choice([(s, u) for s in range(3) for u in range(3) if s or u])
            shape = [(groups, self.surge, self.unavailable) for groups in self.replicas]
            spare = rng.choice((0, 0, 1, 2, 100))
            if fewest_startups(shape, self.strategy == "partition", self.pods, 8 * spare):
                break
        self.has_room = spare == 100
        fleet = sum(groups * each for groups, each in zip(self.replicas, self.pods, strict=True))
        self.capacity = self.size * (self.slices * fleet + 8 * spare)
        self.options = {
            "steps": rng.choice((None, None, "50%", "25%,pause=10m", "50%,pause")),
            "min_ready": rng.choice((None, "30s", "3m")),
            "checks": rng.choice((None, CHECKS)),
            "on_failure": rng.choice(("rollback", "rollback", "hold")),
            "pre_pull": self.pre_pull and "true",
        }
        self.story.append(
            f"{self.strategy}, {self.slices} x {self.replicas} groups of {self.size} x {self.pods} GPUs, "
            f"surge {self.surge}, unavailable {self.unavailable}, {spare} spare groups, {self.options}"
        )

    def version(self, image):
        options = {name: value for name, value in self.options.items() if value}
        budgets = {"max_surge": self.surge, "max_unavailable": self.unavailable}
        dset = mixed(
            image,
            None if self.autoscaler else self.replicas[0],
            self.replicas[1],
            pods=self.pods,
            size=self.size,
            slices=self.slices,
            strategy=self.strategy,
            **budgets,
            **options,
        )
        return [dset, hpa_on_load(fewest=1, most=8)] if self.autoscaler else [dset]

    def _make_image(self, name, *, bad):
        rng = self.rng
        flaws = [{"missing": True}, {"crashes": True}]
        flaws += [{"dies_after": 12}] * 2 if self.options["min_ready"] else []
        flaws += [{"fails_checks": True}, {"fails_checks": ("end",)}] if self.options["checks"] else []
        pull = rng.choice(
            ({}, {"pull": 5 * MINUTE}, {"refused_for": 5, "pull": 5 * MINUTE}, {"refused_for": 6 * MINUTE})
        )
        behaviour = {
            "start": self.start,
            "stop": rng.choice((1, 20)),
            **pull,
            **(rng.choice(flaws) if bad else {}),
        }
        self.world.image(name, **behaviour)
        self._tell(f"the image {name}: {behaviour}")

    def _tell(self, words):
        self.story.append(f"{self.world.timeline.now:.0f}: {words}")

    def _connect(self, process):
        def refusal(call):
            failing = self.world.timeline.now < self.errors_until and self.rng.random() < 0.7
            return self.rng.choice((429, 500, 503)) if failing else None

        process.connection.before = refusal
        process.connection.after = lambda call: refusal(call) if self.rng.random() < 0.3 else None

    def _skew(self):
        return self.rng.choice((0, 0, 5 * MINUTE, -5 * MINUTE))

    def apply(self, image):
        self._tell(f"apply {image}")
        self.wanted, self.driver = image, self.world.start(*self.version(image), skew=self._skew())

    def play(self):
        rng, world = self.rng, self.world
        with world:
            world.image("a", start=0)
            floors = {role: n - self.unavailable for role, n in zip(ROLES, self.replicas, strict=True)}
            world.given(*self.version("a"), floors=floors)
            world.cluster.images["a"].start = self.start
            self._make_image("b", bad=rng.random() < 0.4)
            self.apply("b")
            faults = rng.randint(0, _MOST_FAULTS)
            for _ in range(faults):
                self._wait_for_a_moment()
                self._cause_a_fault()
                if self.autoscaler and rng.random() < 0.7:
                    self._wait_for_a_moment()
                    # A frozen autoscaler cannot take back a size for which no order of steps fits.
                    frozen = world.server.forbidden and not self.has_room
                    self._set_load(rng.randint(1, self.replicas[0] if frozen else 8))
            if self.autoscaler and not self.has_room:
                # The search has found an order of steps only for this size.
                self._wait_for_a_moment()
                self._set_load(self.replicas[0])
            self._see_it_through(undisturbed=not faults)
            world.judge.assert_no_fault()
            self.tally["hours"] = (world.timeline.now - world.timeline.processes[0].began) / HOUR

    def _wait_for_a_moment(self):
        """Any time, or one of the few instants between a driver's requests, where most races lie."""
        rng, world, driver = self.rng, self.world, self.driver
        if rng.random() < 0.5:
            world.wait(rng.uniform(1, 2 * self.start + 60))
            return
        calls, skip = driver.connection.calls, rng.randint(1, 4)
        seen = len(calls)

        def writes():
            return sum(
                call.method != "GET" and call.plural in ("leaderworkersets", "pods") for call in calls[seen:]
            )

        world.timeline.run(30 * MINUTE, lambda: not driver.alive or (calls[seen:] and writes() >= skip))
        more = len(calls) + rng.choice((0, 0, 1, 2, 5))
        world.timeline.run(5, lambda: len(calls) >= more)

    def _cause_a_fault(self):
        rng, world, driver = self.rng, self.world, self.driver
        seconds = rng.choice((8, 35, 3 * MINUTE, 8 * MINUTE))
        pods = [pod for pod in world.cluster.pods.values() if pod.node and not pod.deadline and not pod.stuck]
        pod = rng.choice(pods) if pods else None
        faults = {
            "suspension": lambda: driver.suspend(rng.choice((seconds, 2 * HOUR))),
            "closed lid": lambda: driver.suspend(rng.choice((seconds, 2 * HOUR)), lid=True),
            "silent connections": lambda: driver.connection.go_silent(seconds),
            "silent watch": lambda: driver.connection.silence_watches(
                rng.choice(("pods", "leaderworkersets"))
            ),
            "kill": lambda: self._stop_driver(signal.SIGKILL),
            "Ctrl-C": lambda: self._stop_driver(signal.SIGINT),
            "lost record": world.delete_record,
            "cluster errors": lambda: setattr(self, "errors_until", world.timeline.now + seconds),
            "flap": lambda: pod and pod.flap(rng.choice((3, 40))),
            "eviction": lambda: pod and pod.evict(),
            "lost node": lambda: pod and pod.lose_node(10 * MINUTE),
            "second driver": lambda: self._after_a_second(lambda: self.apply(self.wanted)),
            "revert": lambda: self._after_a_second(lambda: self.apply("a")),
            "fix": lambda: self._after_a_second(self._ship_a_fix),
            "abort": lambda: self._after_a_second(self._abort),
        }
        name = rng.choice(list(faults))
        self._tell(f"{name} ({seconds}s, {pod and pod.name})")
        self.tally[name] += 1
        self.calm_since = world.timeline.now + 10 * MINUTE
        faults[name]()

    def _set_load(self, groups):
        self._tell(f"the load needs {groups} groups")
        self.tally["change of load"] += groups != self.autoscaler.load
        self.autoscaler.load, floors = groups, self.world.judge.floors
        floors[0, "prefill"] = min(floors[0, "prefill"], groups - self.unavailable)

    def _after_a_second(self, command):
        """Two commands that start within a second, on machines whose clocks are wrong, have no order."""
        self.world.wait(2)
        command()

    def _stop_driver(self, number):
        if not self.driver.suspended:
            self.driver.signal(number)

    def _ship_a_fix(self):
        if "c" not in self.world.cluster.images:
            self._make_image("c", bad=False)
        self.apply("c")

    def _abort(self):
        self.driver = self.world.spawn("rollout", "abort", "llm", skew=self._skew())
        # It may be refused, or find that the release has completed. Either way the person wants `a`.
        self.wanted = "a"

    def _let_commands_end(self):
        world = self.world

        def is_paused():
            lws = next(iter(world.cluster.lws.values()))
            return "until `kubectl lws rollout promote" in lws["metadata"]["annotations"].get(
                "kubectl-lws/message", ""
            )

        def drivers():
            return [process for process in world.timeline.running if "promote" not in process.arguments]

        for _ in range(100):
            world.until(lambda: not drivers() or is_paused(), 24 * HOUR)
            world.timeline.run(5 * MINUTE, lambda: not drivers())
            if not drivers():
                return
            world.lws("rollout", "promote", "llm")
        raise AssertionError("the rollout stays paused")

    def _see_it_through(self, *, undisturbed):
        """As the person on call would: run again what the cluster cut short, and revert what is bad."""
        world, images = self.world, self.world.cluster.images
        self._let_commands_end()
        last, bad = self.driver.result(), images[self.wanted].is_bad
        stalled = "no progress" in last.err and self.driver.ended > self.calm_since + 2 * HOUR
        assert not stalled or bad, "it hung after the faults had ended"
        assert "failure-limit" not in last.err or bad or "rejected" in last.err, "a good release has failed"
        if undisturbed:
            assert last.code == bad, "it has failed for no reason, or passed a bad release"
            assert ("rolled back to" in last.err) == (bad and self.options["on_failure"] == "rollback")
        if last.code or bad or "abort" in self.driver.arguments:
            assert last.code or not bad, "a bad release has passed"
            world.wait(max(2, self.calm_since - world.timeline.now))
            self.apply("a" if bad else self.wanted)
            self._let_commands_end()
            self.driver.succeeds()
            self.tally["ran again"] += 1
        # A group that a fault took at the very end may still be starting.
        world.wait(HOUR)
        sizes = {role: n * self.slices for role, n in zip(ROLES, self.replicas, strict=True)}
        if self.autoscaler:
            sizes["prefill"] = self.autoscaler.load
            assert self.autoscaler.works, "the autoscaler was left off"
        world.assert_only(self.wanted, **sizes)
        assert not world.pulling(), "a pod of pre-pull was left behind"
        self.tally["pre-pulls"] += len(world.cluster.pulls)

    def transcript(self):
        outputs = (
            f"--- {p.arguments} exited {p.code}\n{p.output()[1]}" for p in self.world.timeline.processes[1:]
        )
        return "\n".join([*self.story, *outputs])
