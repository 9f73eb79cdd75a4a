"""What Blocklists/services.json and safe-search.json must keep to. These tests read the files and run nothing."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "Blocklists"
SERVICE_FILE = json.loads((FOLDER / "services.json").read_bytes())
ENGINE_FILE = json.loads((FOLDER / "safe-search.json").read_bytes())
SERVICES = SERVICE_FILE["services"]
ENGINES = {engine["name"]: engine for engine in ENGINE_FILE["engines"]}
DOMAINS = [(domain, service["name"]) for service in SERVICES for domain in service["domains"]]

CATEGORIES = {"social", "video", "music", "games", "chat", "dating", "ai", "gambling", "shopping"}
LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"

# Names on which unrelated products depend. A service may have its own host below one, but never cover one.
SHARED = """
    akamai.net akamaihd.net akamaized.net edgekey.net edgesuite.net cloudflare.com cloudflare.net fastly.net
    cloudfront.net s3.amazonaws.com aws.amazon.com api.amazon.com alexa.amazon.com media-amazon.com live-video.net
    accounts.google.com maps.googleapis.com lh3.ggpht.com lh3.googleusercontent.com gstatic.com gvt1.com
    appspot.com page.link app.link itunes.apple.com mzstatic.com icloud.com
    www.microsoft.com login.live.com cloud.microsoft azureedge.net windows.net bing.com playfabapi.com
    fna.fbcdn.net static.xx.fbcdn.net fbsbx.com byteoversea.com ibytedtos.com bamgrid.com epicgames.dev
    api.openai.com api.anthropic.com alicdn.com qq.com naver.jp
    co.uk com.au com.br com.mx co.jp co.za
""".split()


def covers(domain, name):
    return name == domain or name.endswith("." + domain)


def services_blocking(name):
    return [service for domain, service in DOMAINS if covers(domain, name)]


def is_host_name(name):
    return len(name) <= 253 and re.fullmatch(rf"({LABEL}\.)+[a-z]{{2,63}}", name)


def repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]


@pytest.mark.parametrize("file, key", [(SERVICE_FILE, "services"), (ENGINE_FILE, "engines")])
def test_entries_are_model_labelled_and_have_a_title_and_a_name_of_their_own(file, key):
    assert "model" in file["labelled_by"]
    assert not repeated(entry["name"] for entry in file[key])
    for entry in file[key]:
        assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", entry["name"]) and entry["title"], entry
        assert not entry["name"].isdigit(), "YAML would read the name as a number"


def test_every_category_has_services():
    counts = Counter(service["category"] for service in SERVICES)
    assert set(counts) == CATEGORIES and min(counts.values()) >= 5
    assert len(SERVICES) >= 75


def test_every_service_has_valid_domains():
    for service in SERVICES:
        assert set(service) == {"name", "title", "category", "domains"} and service["domains"], service
    assert [domain for domain, _ in DOMAINS if not is_host_name(domain)] == []


def test_no_domain_lies_at_or_below_another():
    for domain, service in DOMAINS:
        assert services_blocking(domain) == [service], domain


def test_no_service_takes_shared_infrastructure():
    assert [name for name in SHARED if services_blocking(name)] == []


@pytest.mark.parametrize("service, names", {
    "youtube": "www.youtube.com youtu.be r1.googlevideo.com youtubei.googleapis.com",
    "tiktok": "www.tiktok.com api16-normal-c-useast1a.tiktokv.com v16.tiktokcdn.com",
    "roblox": "apis.roblox.com setup.rbxcdn.com",
    "discord": "discord.com gateway.discord.gg cdn.discordapp.com",
    "snapchat": "app.snapchat.com cf-st.sc-cdn.net",
    "facebook": "www.facebook.com www.messenger.com",
    "instagram": "i.instagram.com scontent.cdninstagram.com",
    "whatsapp": "web.whatsapp.com g.whatsapp.net",
    "twitch": "gql.twitch.tv usher.ttvnw.net",
    "netflix": "www.netflix.com oca.nflxvideo.net",
    "steam": "store.steampowered.com steamcommunity.com",
    "minecraft": "api.minecraftservices.com sessionserver.mojang.com",
    "fortnite": "www.fortnite.com account-public-service-prod.ol.epicgames.com",
    "chatgpt": "chatgpt.com ios.chat.openai.com",
    "amazon": "www.amazon.com www.amazon.co.uk",
}.items())
def test_a_service_covers_its_site_and_its_app(service, names):
    for name in names.split():
        assert services_blocking(name) == [service], name


def test_every_engine_sends_valid_names_to_a_name_that_is_not_redirected():
    redirected = {name for engine in ENGINES.values() for name in engine["names"]}
    assert [name for name in redirected if not is_host_name(name)] == []
    for engine in ENGINES.values():
        assert set(engine) - {"default"} == {"name", "title", "target", "names"} and engine["names"], engine["name"]
        assert is_host_name(engine["target"]) and engine["target"] not in redirected


def test_the_default_engines_give_each_name_one_target():
    defaults = {name: engine for name, engine in ENGINES.items() if engine.get("default", True)}
    assert {"google", "bing", "duckduckgo", "youtube"} <= set(defaults)
    assert not repeated(name for engine in defaults.values() for name in engine["names"])


def test_moderate_youtube_is_an_alternative_to_strict():
    strict = ENGINES["youtube"]
    moderate = ENGINES["youtube-moderate"]
    assert moderate["default"] is False
    assert moderate["names"] == strict["names"] and moderate["target"] != strict["target"]


def test_google_has_its_country_domains_with_and_without_www():
    names = set(ENGINES["google"]["names"])
    domains = {name.removeprefix("www.") for name in names}
    assert names == domains | {"www." + domain for domain in domains}
    assert all(re.fullmatch(r"google\.(com|cat|(com?\.)?[a-z]{2})", domain) for domain in domains)
    assert len(domains) >= 185 and {"google.com", "google.co.uk", "google.de", "google.com.br"} <= domains
