"""The OHIF viewer over Orthanc, driven as a reader would drive it. Nothing leaves loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np

CONFIGURATION = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "showStudyList": True,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "name": "orthanc",
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "qidoSupportsIncludeField": True,
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
PATIENCE_MS = 60_000
OWN_ORIGIN_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *arguments, orthanc, directory):
        self.orthanc = orthanc
        with suppress(ConnectionError):  # the browser drops requests when a page closes
            super().__init__(*arguments, directory=directory)

    def do_GET(self):
        if self.path.startswith("/dicom-web"):
            headers = {name: self.headers.get(name, "*/*") for name in ("Accept", "Host")}
            answer = self.orthanc.http.get(self.path, headers=headers)
            self.answer(answer.status_code, answer.headers.get("Content-Type"), answer.content)
        elif self.path == "/app-config.js":
            script = f"window.config = {json.dumps(CONFIGURATION)};"
            self.answer(200, "text/javascript", script.encode())
        else:
            if not Path(self.translate_path(self.path)).is_file():
                self.path = "/index.html"
            super().do_GET()

    def answer(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self):
        self.send_header("Content-Security-Policy", OWN_ORIGIN_ONLY)
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve_ohif(dist, orthanc):
    handler = partial(Handler, orthanc=orthanc, directory=dist)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Viewer:
    THUMBNAILS = '[data-cy^="study-browser-thumbnail"]'
    VIEWPORT = """window.services.cornerstoneViewportService.getCornerstoneViewport(
        window.services.viewportGridService.getActiveViewportId())"""

    def __init__(self, page, url, study):
        self.page = page
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{url}/viewer?StudyInstanceUIDs={study}")
        page.get_by_text("Skip all").click()

    def series(self):
        return self.page.locator(self.THUMBNAILS).all_inner_texts()

    def open(self, description):
        self.page.locator(self.THUMBNAILS).filter(has_text=description).dblclick()

    def wait_for_image(self, uid):
        self.page.wait_for_function(
            f"""uid => {{ const viewport = {self.VIEWPORT};
                return viewport?.csImage?.imageId.includes(uid)
                    && viewport.viewportStatus == 'rendered' }}""",
            arg=uid,
        )

    def wait_for_masks(self):
        """Until the SEG's preview has given way to the loop itself, with the masks on it."""
        self.page.wait_for_function(f"""() => {{
            const {{viewportGridService: grid, displaySetService: sets}} = window.services;
            const [shown] = grid.getDisplaySetsUIDsForViewport(grid.getActiveViewportId());
            return sets.getDisplaySetByUID(shown).Modality == 'US'
                && {self.VIEWPORT}?.getActors().length > 1 }}""")

    def evaluate(self, body):
        """Run a function body that has the active `viewport`."""
        return self.page.evaluate(f"""Promise.race([
            (async viewport => {{ {body} }})({self.VIEWPORT}),
            new Promise((_, fail) => setTimeout(fail, {PATIENCE_MS}, 'OHIF did not answer'))])""")

    def show_frame(self, number):
        """The picture on the screen, as RGB at the image's own size."""
        self.evaluate(f"""
            await viewport.setImageIdIndex({number - 1});
            for (let turn = 0; turn < 4; turn++) await new Promise(requestAnimationFrame)""")
        columns, rows, _ = self.evaluate("return viewport.getImageData().dimensions")
        left, top = self._on_screen(-0.5, -0.5)
        right, bottom = self._on_screen(columns - 0.5, rows - 0.5)
        clip = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        shot = np.frombuffer(self.page.screenshot(clip=clip), np.uint8)
        return cv2.resize(cv2.imdecode(shot, cv2.IMREAD_COLOR_RGB), (columns, rows))

    def measure(self, start, end):
        """Millimetres between two pixels, by the viewer's length tool."""
        self.evaluate("window.commandsManager.run('setToolActive', {toolName: 'Length'})")
        self.page.mouse.move(*self._on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self._on_screen(*end))
        self.page.mouse.up()
        self.page.get_by_role("button", name="No", exact=True).click()  # "Track measurements?"
        self.page.wait_for_timeout(500)  # the tool updates its figure at intervals
        [stats] = self.page.evaluate(
            "Object.values(window.services.measurementService.getMeasurements()[0].data)"
        )
        self.evaluate("window.services.measurementService.clearMeasurements()")
        return stats["length"] * {"cm": 10, "mm": 1}[stats["unit"].split()[0]]

    def _on_screen(self, column, row):
        return self.evaluate(f"""
            const world = viewport.getImageData().imageData.indexToWorld([{column}, {row}, 0]);
            const [x, y] = viewport.worldToCanvas(world);
            const origin = viewport.element.getBoundingClientRect();
            return [x + origin.x, y + origin.y]""")
