"""The dashboard in headless Chromium."""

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
from selenium.webdriver.support.ui import WebDriverWait  # noqa: E402

ADS = "ads.example"
VIEWS = ["overview", "queries", "why", "rules", "upstreams", "lists"]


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
        return self.until(lambda: next((node for node in self.find_elements(By.CSS_SELECTOR, selector)
                                        if node.is_displayed() and text in node.text), None))

    def press(self, selector, text=""):
        def click():
            # Away from the bars at the top and bottom of the window.
            self.execute_script("arguments[0].scrollIntoView({block: 'center'})", node := self.see(selector, text))
            return node.click() or True

        self.until(click)

    def sign_in(self, proxy):
        self.get("http://{}:{}/".format(*proxy.admin_address))
        self.see("#token").send_keys(proxy.token, Keys.ENTER)
        self.see("#state", "Blocking")

    def complaints(self):
        """Script errors and breaches of the content security policy. A 401 is how signing in starts."""
        return [entry["message"] for entry in self.get_log("browser")
                if entry["level"] == "SEVERE" and "status of 401" not in entry["message"]]


@pytest.fixture
def browser():
    with Browser() as browser:
        yield browser


def test_a_broken_site_is_fixed_from_a_phone(world, browser):
    markup = "<img/src=x/onerror=alert`1`>"
    proxy = world.proxy(blocking={"lists": [world.file("ads.txt", f"# Title\n{ADS}\n")], "rules": ["/^<img/"]})
    browser.resize(360, 740)
    browser.get("http://{}:{}/".format(*proxy.admin_address))
    browser.see("#token").send_keys("wrong", Keys.ENTER)
    browser.see("#login-error", "not the token")
    browser.sign_in(proxy)
    browser.see("#chart", "No queries yet")

    assert proxy.blocks(ADS) and proxy.resolves("shop.example") and proxy.blocks(f"{markup}.{'long' * 15}.example")
    browser.press("nav a", "Queries")
    browser.see("#query-rows", markup)
    for view in reversed(VIEWS):
        browser.press(f"nav a[href='#{view}']")
        browser.see(f"#{view}-view .card")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, view
    browser.press("#top-blocked a", ADS)
    browser.see("#explanation", "ads.txt, line 2")

    browser.press("nav a", "Queries")
    browser.see("#filters input").send_keys("ads.")
    browser.until(lambda: len(browser.find_elements(By.CSS_SELECTOR, "#query-rows tr")) == 1)
    browser.press(f"button[aria-label='Allow {ADS}']")
    browser.until(lambda: proxy.resolves(ADS))
    browser.press("nav a", "Rules")
    browser.see("#rule-rows button", "Remove").send_keys(Keys.ENTER)
    browser.see("#rule-rows", "No rules")
    assert proxy.blocks(ADS)

    browser.see("#pause").send_keys(Keys.ENTER)
    browser.press("#pause-dialog button", "30 minutes")
    browser.see("#state", "Paused 29:")
    assert proxy.resolves(ADS)
    browser.press("#notices button", "Resume")
    browser.see("#state", "Blocking")
    assert proxy.blocks(ADS)

    browser.see("#sign-out").send_keys(Keys.ENTER)
    browser.see("#token")
    assert browser.complaints() == [] and not browser.find_elements(By.CSS_SELECTOR, "main img")
