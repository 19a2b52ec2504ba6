import threading

from kubectl_lws.cluster.kube.slots import Slots
from tests.cluster.client import until


def test_a_slot_goes_to_whoever_waited_and_not_back_to_its_holder():
    slots = Slots(1)
    assert slots.acquire(0)
    waiter = threading.Thread(target=slots.acquire, args=(120,))
    waiter.start()
    until(lambda: slots._waiting)
    slots.release()
    assert not slots.acquire(0)
    waiter.join()
    slots.release()
    assert [slots.acquire(0), slots.acquire(0)] == [True, False]
