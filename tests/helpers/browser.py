"""Headless Chromium, with the few things that the viewer's tests do in it."""

import io
import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE = 120  # s, which only a failing test uses up
_FLAGS = [
    "--headless=new",
    "--no-sandbox",  # which cannot start as root
    "--disable-dev-shm-usage",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, width=820, height=640):
        program, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (program and driver):
            pytest.skip("no browser: install Debian's packages chromium and chromium-driver")
        options = webdriver.ChromeOptions()
        options.binary_location = program
        options.set_capability("goog:loggingPrefs", {"performance": "ALL"})
        for flag in [*_FLAGS, f"--window-size={width},{height}"]:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))

    def open(self, url, in_frame=False):
        self.driver.get("about:blank")
        self.hosts_asked()
        self.driver.get(url)
        if in_frame:
            self.driver.switch_to.frame(0)
        self.until(lambda: self.all("canvas"), "a canvas")
        # viser's warning of software rendering would cover the scene.
        self.driver.execute_script(
            "document.head.appendChild(document.createElement('style')).textContent = "
            "'.mantine-Notifications-root {display: none}'"
        )

    def until(self, condition, what):
        # On a busy machine the driver gives up on a screenshot.
        passing = [StaleElementReferenceException, TimeoutException]
        wait = WebDriverWait(self.driver, PATIENCE, 0.1, passing)
        return wait.until(lambda _: condition(), f"waited in vain for {what}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map(x => x.innerText)"
        return " ".join(self.driver.execute_script(script, selector))

    def until_text(self, text, selector="body"):
        self.until(lambda: text in self.text(selector), f"the text {text!r}")

    def click(self, text):
        self._find(f"//*[self::button or @role='option'][normalize-space()='{text}']").click()

    def control(self, label):
        return self._find(f"//label[.='{label}']/../../..//input")

    def type(self, field, text):
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def click_along(self, slider, share):
        offset = round((share - 0.5) * slider.size["width"])
        ActionChains(self.driver, 0).move_to_element_with_offset(
            slider, offset, 0
        ).click().perform()

    def unfold(self, label):
        self._find(f"//*[text()='{label}']").click()

    def check(self, label):
        self.control(label).click()

    def press(self, key):
        ActionChains(self.driver, 0).send_keys(key).perform()

    def point_at(self, x, y):
        actions = ActionChains(self.driver, 0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        actions.perform()

    @contextmanager
    def dragging(self, start, shift, with_control=False):
        """The button is held for as long as the block lasts. Both places are in pixels."""
        actions = ActionChains(self.driver, 0)
        if with_control:
            actions.key_down(Keys.CONTROL).perform()
        self.point_at(*start)
        actions.click_and_hold().perform()
        for share in (0.2, 0.6, 1):
            self.point_at(*(start + share * np.array(shift)))
        try:
            yield
        finally:
            actions.reset_actions()

    @contextmanager
    def as_phone(self, width=390, height=844):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def pixels(self, colour):
        """The (x, y) of each pixel in which the channels that are 1 in `colour` stand out."""
        picture = Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).convert("RGB")
        values, lit = np.asarray(picture, int), np.array(colour[:3], bool)
        return np.argwhere(values[..., lit].min(2) > values[..., ~lit].max(2) + 70)[:, ::-1]

    def hosts_asked(self):
        """Of the requests since the last call, whether or not they were answered."""
        events = (json.loads(x["message"])["message"] for x in self.driver.get_log("performance"))
        asked = (x["params"] for x in events if x["method"] == "Network.requestWillBeSent")
        urls = [urlsplit(each["request"]["url"]) for each in asked]
        return {url.hostname or url.scheme for url in urls if url.scheme not in ("data", "blob")}

    def _find(self, xpath):
        def visible():
            return [x for x in self.driver.find_elements(By.XPATH, xpath) if x.is_displayed()]

        return self.until(visible, xpath)[0]
