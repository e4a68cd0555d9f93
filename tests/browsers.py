"""Chromium and Firefox behind the same few calls. Playwright cannot drive an ordinary Firefox."""

import shutil
import time
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


class Browser:
    def until(self, script, seconds=60):
        """Waits for an expression to be true, and returns it."""
        end = time.monotonic() + seconds
        while not (value := self.js(script)):
            assert time.monotonic() < end, script
            time.sleep(0.02)
        return value

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.js(f"all({selector!r}).filter(e => e.offsetParent).map(e => e.innerText)")

    def drawn(self):
        """Waits for the figures that are shown, and returns their states."""
        self.until("!document.body.hasAttribute('data-drawing')")
        return set(self.js("all('figure[data-state]').map(figure => figure.dataset.state)"))


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.events = page, []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: self.events.append(what))
        local = ("file:", "data:")
        page.on("request", lambda r: r.url.startswith(local) or self.events.append(r.url))

    def open(self, address, width=1360):
        self.page.goto("about:blank")
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(address)

    def js(self, script):
        return self.page.evaluate(script)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def press(self, *keys):
        self.page.keyboard.press("+".join(keys))

    def back(self):
        self.page.go_back()


class Firefox(Browser):
    events = ()

    def __init__(self, driver):
        self.driver = driver

    def open(self, address, width=1360):
        self.driver.get("about:blank")
        self.driver.set_window_size(width, 900)
        self.driver.get(address)

    def js(self, script):
        every = "const all = (selector) => [...document.querySelectorAll(selector)];"
        return self.driver.execute_script(f"{every} return {script}")

    def click(self, selector):
        element = self.driver.find_element("css selector", selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, *keys):
        from selenium.webdriver import Keys

        names = {"ArrowDown": Keys.DOWN, "Tab": Keys.TAB, "Shift": Keys.SHIFT, "Enter": Keys.ENTER}
        self.driver.switch_to.active_element.send_keys(*(names[key] for key in keys))

    def back(self):
        self.driver.back()


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        f"needs {names[0]} on PATH"
    )


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    path = program("chromium", "chromium-browser")
    with playwright.sync_playwright() as driver:
        yield Chromium(driver.chromium.launch(executable_path=path, args=QUIET).new_page())


@contextmanager
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    program("firefox", "firefox-esr")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    service = webdriver.FirefoxService(executable_path=program("geckodriver"))
    with webdriver.Firefox(options=options, service=service) as driver:
        yield Firefox(driver)
