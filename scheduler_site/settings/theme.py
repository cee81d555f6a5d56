"""How Unfold looks."""

_BLUE = {
    "50": "oklch(97% .014 254.604)",
    "100": "oklch(93.2% .032 255.585)",
    "200": "oklch(88.2% .059 254.128)",
    "300": "oklch(80.9% .105 251.813)",
    "400": "oklch(70.7% .165 254.624)",
    "500": "oklch(66% .18 257)",
    "600": "oklch(52% .2 262)",
    "700": "oklch(46% .19 264)",
    "800": "oklch(41% .17 265)",
    "900": "oklch(37.9% .146 265.522)",
    "950": "oklch(28.2% .091 267.935)",
}

UNFOLD = {
    "SITE_TITLE": "Dueline",
    "SITE_HEADER": "Dueline",
    "SITE_SYMBOL": "schedule",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/dueline/icon.svg"}],
    "SHOW_HISTORY": False,
    "SHOW_VIEW_ON_SITE": False,
    "COLORS": {"primary": _BLUE},
    "STYLES": [f"/static/dueline/{name}.css" for name in ("dueline", "frame", "screens")],
    "SCRIPTS": ["/static/dueline/live.js", "/static/dueline/focus.js"],
}
