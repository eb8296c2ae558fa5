import json

from playwright.sync_api import expect

from tests.support.definitions import edge, graph, node, trigger
from tests.support.http import Answer, HttpServer


def test_a_fixed_order_is_shipped_and_not_charged_again(site, designer):
    def order(path):
        paths = {"Charge": "/charge", "Ship": path}
        steps = [node(id, "restApi", {"url": shop.url(to), "method": "POST"}) for id, to in paths.items()]
        return graph([trigger(), *steps], "start>Charge", edge("Charge", "Ship", "Charge.success"))

    with HttpServer() as shop:
        for path, status in (("/charge", 200), ("/shpi", 404), ("/ship", 200)):
            shop.on(path, Answer(status))
        workflow, page = site.publish(order("/shpi"), "Order"), designer.page
        failed = site.finish(site.execute(workflow))
        site.api("POST", f"/workflows/{workflow}/lock")
        fixed = {"name": "Order", "definitionJson": json.dumps(order("/ship"))}
        site.api("POST", f"/workflows/{workflow}/publish", fixed)

        page.goto(f"{site.url}/admin/executions/execution/{failed['id']}/change/")
        page.get_by_role("link", name="Retry from the failed steps").click()
        expect(page.locator("#kept .name")).to_have_text(["Charge"])
        expect(page.locator("#runs")).to_contain_text("Ship Edited")
        expect(page.locator("#changes ins")).to_contain_text("/ship")
        for w in (390, 1280):
            page.set_viewport_size({"width": w, "height": 900})
        page.get_by_role("button", name="Carry on with version").dblclick()

        expect(page.locator("#run-heading [role=status]")).to_contain_text("Succeeded")
        assert [request.path for request in shop.requests] == ["/charge", "/shpi", "/ship"]
