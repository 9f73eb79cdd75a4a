"""Signing a browser in and out: by password, by link and by token."""

PASSWORD = " purple monkey dishwasher "


def test_a_password_signs_in_and_the_token_still_does(world, browser):
    proxy = world.proxy()
    browser.sign_in(proxy)
    browser.open_setting("Sign-in")
    browser.press("#set-password")
    for first, second, key, reason in [(PASSWORD, "other", "again", "differ"), ("abc", "abc", "password", "")]:
        browser.type("password", first)
        browser.type("again", second)
        browser.press("#form-dialog .primary")
        browser.see(f"#problem-{key}", reason)
    browser.type("password", PASSWORD)
    browser.type("again", PASSWORD)
    browser.save()

    browser.press("#sign-out")
    browser.see("#secret-label", "Password")
    browser.fill("#token", "not the password")
    browser.see("#login-error", "password")
    browser.fill("#token", PASSWORD)
    browser.press("#sign-out")
    browser.press("#other-secret", "token")
    browser.fill("#token", proxy.token)
    browser.see("#state", "Blocking")


def test_the_qr_code_signs_another_browser_in_once_and_its_session_can_be_ended(world, browser):
    proxy = world.proxy()
    browser.sign_in(proxy)
    browser.open_setting("Sign-in")
    browser.press("#show-login-link")
    url = browser.see("#form-dialog code", "#login=").text
    # Within the light margin, a QR code starts with a finder pattern: seven dark modules, then a light one.
    row = browser.execute_script("return [...arguments[0].getContext('2d').getImageData(0, 4, 12, 1).data]",
                                 browser.see("canvas.qr"))
    assert row[3::4] == [0] * 4 + [255] * 7 + [0]

    browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
    browser.get(url)
    browser.see("#overview-view")
    assert "login=" not in browser.current_url
    browser.open_setting("Sign-in")
    browser.see("#session-rows", "This one")
    assert len(browser.all("#session-rows .row")) == 2
    browser.press("#session-rows .row:not(:has(.badge)) button")
    browser.until(lambda: len(browser.all("#session-rows .row")) == 1)
    browser.press("#session-rows button")
    browser.see("#login")
    assert proxy.api("sessions").json()["sessions"] == []
    browser.get(url)
    browser.see("#login-error", "has been used")
    assert "login=" not in browser.current_url
