"""Headless Chromium, for the dashboard's tests. Importing this skips them where it is not packaged."""

import importlib.util
import platform
import shutil

import pytest

DRIVER = "/usr/bin/chromedriver"
# On Ubuntu the driver alone may be there, as a launcher for the snap.
HAS_BROWSER = shutil.which(DRIVER) and shutil.which("/usr/bin/chromium") and importlib.util.find_spec("selenium")
# Debian packages all three, so there a missing one is a failure.
if not HAS_BROWSER and platform.freedesktop_os_release()["ID"] != "debian":
    pytest.skip("the dashboard is not tested: that needs chromium, chromedriver and Selenium, as Debian packages them",
                allow_module_level=True)

from selenium import webdriver  # noqa: E402
from selenium.common.exceptions import StaleElementReferenceException  # noqa: E402
from selenium.webdriver.chrome.service import Service  # noqa: E402
from selenium.webdriver.common.by import By  # noqa: E402
from selenium.webdriver.common.keys import Keys  # noqa: E402
from selenium.webdriver.support.ui import Select, WebDriverWait  # noqa: E402


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        # The tests run as root in their namespace, which Chromium's sandbox refuses.
        for argument in ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]:
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=Service(DRIVER), options=options)

    def resize(self, width, height):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                             {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def until(self, condition):
        return WebDriverWait(self, 30, 0.05, [StaleElementReferenceException]).until(lambda _: condition())

    def see(self, selector, text=""):
        return self.until(lambda: next((node for node in self.all(selector)
                                        if node.is_displayed() and text in node.text), None))

    def press(self, selector, text=""):
        def click():
            # Away from the bars at the top and bottom of the window.
            self.execute_script("arguments[0].scrollIntoView({block: 'center'})", node := self.see(selector, text))
            return node.click() or True

        self.until(click)

    def fill(self, selector, text):
        """Types over what the field holds, and presses Enter."""
        self.see(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    def choose(self, selector, text):
        Select(self.see(selector)).select_by_visible_text(text)

    def chosen(self, selector):
        return Select(self.see(selector)).first_selected_option.text

    def open_setting(self, title):
        self.press("nav a", "Settings")
        self.press("#settings-view b", title)

    def field(self, key):
        return self.see(f"#form-dialog [name={key}]")

    def type(self, key, text):
        """Types over what a field of the open form holds."""
        self.field(key).send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    def save(self):
        """Confirms the open form, and waits for it to close."""
        self.press("#form-dialog .primary")
        self.until(lambda: not self.all("#form-dialog[open]") or self.all("#form-dialog .problem:not(:empty)"))
        assert [node.text for node in self.all("#form-dialog[open] .problem:not(:empty)")] == []

    def download(self, selector, folder):
        """Presses a link, and returns the file that it saves in a new folder."""
        folder.mkdir()
        self.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.press(selector)
        return self.until(lambda: next((path for path in folder.glob("[!.]*") if path.suffix != ".crdownload"), None))

    def tab(self, times):
        webdriver.ActionChains(self, duration=0).send_keys(Keys.TAB * times).perform()

    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def fits(self):
        """Whether the page, its tabs and an open form need no sideways scrolling."""
        return self.execute_script(
            "return [document.documentElement, ...document.querySelectorAll('nav, .form-body')]"
            ".every((node) => node.scrollWidth <= node.clientWidth)")

    def sign_in(self, proxy):
        self.get("http://{}:{}/".format(*proxy.admin_address))
        self.fill("#token", proxy.token)
        self.see("#state", "Blocking")

    def complaints(self):
        """Script errors and breaches of the content security policy. A 401 is how signing in starts."""
        return [entry["message"] for entry in self.get_log("browser")
                if entry["level"] == "SEVERE" and "status of 401" not in entry["message"]]
