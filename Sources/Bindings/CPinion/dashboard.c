#include "pinion_dashboard.h"

#include <string.h>

static const unsigned char index_html[] = {
#embed "../../../Dashboard/index.html"
};
static const unsigned char icon_svg[] = {
#embed "../../../Dashboard/icon.svg"
};
static const unsigned char base_css[] = {
#embed "../../../Dashboard/base.css"
};
static const unsigned char views_css[] = {
#embed "../../../Dashboard/views.css"
};
static const unsigned char api_js[] = {
#embed "../../../Dashboard/api.js"
};
static const unsigned char app_js[] = {
#embed "../../../Dashboard/app.js"
};
static const unsigned char chart_js[] = {
#embed "../../../Dashboard/chart.js"
};
static const unsigned char dom_js[] = {
#embed "../../../Dashboard/dom.js"
};
static const unsigned char format_js[] = {
#embed "../../../Dashboard/format.js"
};
static const unsigned char overview_js[] = {
#embed "../../../Dashboard/overview.js"
};
static const unsigned char pause_js[] = {
#embed "../../../Dashboard/pause.js"
};
static const unsigned char queries_js[] = {
#embed "../../../Dashboard/queries.js"
};
static const unsigned char rules_js[] = {
#embed "../../../Dashboard/rules.js"
};
static const unsigned char sources_js[] = {
#embed "../../../Dashboard/sources.js"
};
static const unsigned char why_js[] = {
#embed "../../../Dashboard/why.js"
};
static const unsigned char openapi_json[] = {
#embed "../../../Dashboard/openapi.json"
};

static const struct pinion_dashboard_file files[] = {
    {"index.html", index_html, sizeof index_html},
    {"icon.svg", icon_svg, sizeof icon_svg},
    {"base.css", base_css, sizeof base_css},
    {"views.css", views_css, sizeof views_css},
    {"api.js", api_js, sizeof api_js},
    {"app.js", app_js, sizeof app_js},
    {"chart.js", chart_js, sizeof chart_js},
    {"dom.js", dom_js, sizeof dom_js},
    {"format.js", format_js, sizeof format_js},
    {"overview.js", overview_js, sizeof overview_js},
    {"pause.js", pause_js, sizeof pause_js},
    {"queries.js", queries_js, sizeof queries_js},
    {"rules.js", rules_js, sizeof rules_js},
    {"sources.js", sources_js, sizeof sources_js},
    {"why.js", why_js, sizeof why_js},
    {"openapi.json", openapi_json, sizeof openapi_json},
};

const struct pinion_dashboard_file *pinion_find_dashboard_file(const char *name) {
  for (size_t index = 0; index < sizeof files / sizeof *files; index++) {
    if (strcmp(files[index].name, name) == 0) return &files[index];
  }
  return NULL;
}
