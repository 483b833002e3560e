"""Chromium and Firefox behind one small interface. Playwright can't drive a stock Firefox, so Marionette does."""

import gc
import json

WIDTH, HEIGHT = 1400, 900

# A script element sees the page's own constants, which a driver's sandbox doesn't.
_EVALUATE = """
    const script = document.createElement("script");
    script.textContent = `document.body.dataset.result = JSON.stringify([(${arguments[0]}) ?? null])`;
    delete document.body.dataset.result;
    document.head.append(script);
    return document.body.dataset.result;
"""
_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(0))))"


class Tab:
    def open(self, address):
        self.go("about:blank")
        self.go(address)
        assert self.js("'ready' in document.body.dataset")
        self.js("(window.errors = [], addEventListener('error', (event) => errors.push(event.message)))")

    def js(self, expression):
        result = self.call(_EVALUATE, expression)
        assert result, f"this threw an error: {expression}"
        return json.loads(result)[0]

    def text(self, selector):
        return self.js(f"$({selector!r}).textContent")

    def texts(self, selector):
        """Of the elements that are shown."""
        shown = f"[...document.querySelectorAll({selector!r})].filter((each) => !each.closest('[hidden]'))"
        return self.js(f"{shown}.map((each) => each.textContent)")

    def focus(self, selector):
        self.js(f"$({selector!r}).focus()")

    def click(self, selector, times=1):
        self.js(f"$({selector!r}).scrollIntoView({{ block: 'center', inline: 'center' }})")
        box = self.js(f"$({selector!r}).getBoundingClientRect()")
        self.click_at(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2), times)


class Chromium(Tab):
    def __init__(self, browser):
        self._page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, offline=True)
        self.go, self.reload, self.close = self._page.goto, self._page.reload, self._page.close

    def call(self, body, *arguments):
        return self._page.evaluate(f"(all) => (function () {{ {body} }})(...all)", list(arguments))

    def settle(self):
        self._page.evaluate(_FRAMES)

    def press(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)

    def click_at(self, x, y, times):
        self._page.mouse.click(x, y, click_count=times)


class Firefox(Tab):
    def __init__(self, program, folder):
        from marionette_driver.marionette import Marionette

        # Port 0 is any that is free.
        self._driver = Marionette(
            bin=program, port=0, headless=True, workspace=str(folder), gecko_log=str(folder / "gecko.log")
        )
        self._driver.start_session()
        self._driver.set_window_rect(width=WIDTH, height=HEIGHT)
        self.go, self.reload = self._driver.navigate, self._driver.refresh

    def close(self):
        self._driver.quit(in_app=False, clean=True)
        self._driver.cleanup()
        vars(self).clear()
        gc.collect()  # Its profile can't remove itself once Python is shutting down.

    def call(self, body, *arguments):
        return self._driver.execute_script(body, arguments)

    def settle(self):
        self._driver.execute_async_script(f"{_FRAMES}.then(arguments[0])")

    def press(self, *keys):
        from marionette_driver.keys import Keys

        named = {"Tab": Keys.TAB, "Enter": Keys.RETURN, "Escape": Keys.ESCAPE, "Shift": Keys.SHIFT}
        named |= {"Home": Keys.HOME, "End": Keys.END}
        named |= {f"Arrow{way}": getattr(Keys, way.upper()) for way in ("Left", "Right", "Up", "Down")}
        actions = self._driver.actions.sequence("key", "keyboard")
        for key in keys:
            chord = [named.get(part, part) for part in ([key] if key == "+" else key.split("+"))]
            for part in chord:
                actions.key_down(part)
            for part in reversed(chord):
                actions.key_up(part)
        actions.perform()

    def click_at(self, x, y, times):
        actions = self._driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(
            x, y
        )
        for _ in range(times):
            actions.click()
        actions.perform()
