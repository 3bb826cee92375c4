"""A PACS that sends whatever it gets back to the node."""

from tests.node.harness import SCANNER, assert_delivered_once, destination
from tests.support import free_port

# Orthanc calls this for each instance that it is sent, even one that it has already.
ROUTE_BACK = """
function OnStoredInstance(id)
  RestApiPost('/modalities/node/store', '{"Asynchronous": true, "Resources": ["' .. id .. '"]}')
end
"""


def test_a_pacs_that_routes_everything_back_causes_no_loop(
    scale, measured, make_site, start_orthanc, dcmtk, loops, tmp_path
):
    count, port = scale(short=2, full=30), free_port()
    (tmp_path / "route.lua").write_text(ROUTE_BACK)
    pacs = start_orthanc(
        LuaScripts=[str(tmp_path / "route.lua")],
        DicomModalities={"node": ["LUSNODE", "127.0.0.1", port]},
        OverwriteInstances=True,
    )
    senders = [SCANNER, {"ae_title": pacs.ae_title, "host": "127.0.0.1"}]
    site = make_site(port=port, senders=senders, destinations=[destination(pacs)])
    node = site.start()
    sent = [loops.make() for _ in range(count)]

    dcmtk.store(port, *sent)
    node.wait_for("Ignored a result that came back", 4 * count, timeout=300)
    node.wait_for("Received an object again", count)
    site.settle()

    measured(loops=count, came_back=5 * count, deliveries=len(node.events('"Delivered"')))
    assert_delivered_once(pacs, sent)
    assert len(node.events('"Delivered"')) == 5 * count
    assert sum(site.store.counts().jobs.values()) == count
