#include "pinion_assets.h"

#include <string.h>

static const unsigned char builtin_txt[] = {
#embed "../../../Blocklists/builtin.txt"
};
static const unsigned char catalogue_json[] = {
#embed "../../../Blocklists/catalogue.json"
};
static const unsigned char safe_search_json[] = {
#embed "../../../Blocklists/safe-search.json"
};
static const unsigned char services_json[] = {
#embed "../../../Blocklists/services.json"
};
static const unsigned char import_js[] = {
#embed "../../../Dashboard/import.js"
};
static const unsigned char index_html[] = {
#embed "../../../Dashboard/index.html"
};
static const unsigned char host_clock_js[] = {
#embed "../../../Dashboard/host-clock.js"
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
static const unsigned char settings_css[] = {
#embed "../../../Dashboard/settings.css"
};
static const unsigned char access_js[] = {
#embed "../../../Dashboard/access.js"
};
static const unsigned char api_js[] = {
#embed "../../../Dashboard/api.js"
};
static const unsigned char app_js[] = {
#embed "../../../Dashboard/app.js"
};
static const unsigned char backup_js[] = {
#embed "../../../Dashboard/backup.js"
};
static const unsigned char blocking_js[] = {
#embed "../../../Dashboard/blocking.js"
};
static const unsigned char chart_js[] = {
#embed "../../../Dashboard/chart.js"
};
static const unsigned char checklist_js[] = {
#embed "../../../Dashboard/checklist.js"
};
static const unsigned char device_settings_js[] = {
#embed "../../../Dashboard/device-settings.js"
};
static const unsigned char device_js[] = {
#embed "../../../Dashboard/device.js"
};
static const unsigned char devices_js[] = {
#embed "../../../Dashboard/devices.js"
};
static const unsigned char directory_js[] = {
#embed "../../../Dashboard/directory.js"
};
static const unsigned char dom_js[] = {
#embed "../../../Dashboard/dom.js"
};
static const unsigned char entries_js[] = {
#embed "../../../Dashboard/entries.js"
};
static const unsigned char fields_js[] = {
#embed "../../../Dashboard/fields.js"
};
static const unsigned char form_js[] = {
#embed "../../../Dashboard/form.js"
};
static const unsigned char format_js[] = {
#embed "../../../Dashboard/format.js"
};
static const unsigned char groups_js[] = {
#embed "../../../Dashboard/groups.js"
};
static const unsigned char lists_js[] = {
#embed "../../../Dashboard/lists.js"
};
static const unsigned char notices_js[] = {
#embed "../../../Dashboard/notices.js"
};
static const unsigned char overview_js[] = {
#embed "../../../Dashboard/overview.js"
};
static const unsigned char pause_dialog_js[] = {
#embed "../../../Dashboard/pause-dialog.js"
};
static const unsigned char queries_js[] = {
#embed "../../../Dashboard/queries.js"
};
static const unsigned char rankings_js[] = {
#embed "../../../Dashboard/rankings.js"
};
static const unsigned char records_js[] = {
#embed "../../../Dashboard/records.js"
};
static const unsigned char replicas_js[] = {
#embed "../../../Dashboard/replicas.js"
};
static const unsigned char requests_js[] = {
#embed "../../../Dashboard/requests.js"
};
static const unsigned char rule_dialog_js[] = {
#embed "../../../Dashboard/rule-dialog.js"
};
static const unsigned char rules_js[] = {
#embed "../../../Dashboard/rules.js"
};
static const unsigned char schedule_js[] = {
#embed "../../../Dashboard/schedule.js"
};
static const unsigned char scope_js[] = {
#embed "../../../Dashboard/scope.js"
};
static const unsigned char sign_in_js[] = {
#embed "../../../Dashboard/sign-in.js"
};
static const unsigned char upstreams_js[] = {
#embed "../../../Dashboard/upstreams.js"
};
static const unsigned char why_js[] = {
#embed "../../../Dashboard/why.js"
};
static const unsigned char openapi_json[] = {
#embed "../../../Dashboard/openapi.json"
};
static const unsigned char help_html[] = {
#embed "../../../Dashboard/help.html"
};
static const unsigned char help_css[] = {
#embed "../../../Dashboard/help.css"
};
static const unsigned char help_js[] = {
#embed "../../../Dashboard/help.js"
};

static const struct pinion_asset files[] = {
    {"Blocklists/builtin.txt", builtin_txt, sizeof builtin_txt},
    {"Blocklists/catalogue.json", catalogue_json, sizeof catalogue_json},
    {"Blocklists/safe-search.json", safe_search_json, sizeof safe_search_json},
    {"Blocklists/services.json", services_json, sizeof services_json},
    {"Dashboard/import.js", import_js, sizeof import_js},
    {"Dashboard/index.html", index_html, sizeof index_html},
    {"Dashboard/host-clock.js", host_clock_js, sizeof host_clock_js},
    {"Dashboard/icon.svg", icon_svg, sizeof icon_svg},
    {"Dashboard/base.css", base_css, sizeof base_css},
    {"Dashboard/views.css", views_css, sizeof views_css},
    {"Dashboard/settings.css", settings_css, sizeof settings_css},
    {"Dashboard/access.js", access_js, sizeof access_js},
    {"Dashboard/api.js", api_js, sizeof api_js},
    {"Dashboard/app.js", app_js, sizeof app_js},
    {"Dashboard/backup.js", backup_js, sizeof backup_js},
    {"Dashboard/blocking.js", blocking_js, sizeof blocking_js},
    {"Dashboard/chart.js", chart_js, sizeof chart_js},
    {"Dashboard/checklist.js", checklist_js, sizeof checklist_js},
    {"Dashboard/device-settings.js", device_settings_js, sizeof device_settings_js},
    {"Dashboard/device.js", device_js, sizeof device_js},
    {"Dashboard/devices.js", devices_js, sizeof devices_js},
    {"Dashboard/directory.js", directory_js, sizeof directory_js},
    {"Dashboard/dom.js", dom_js, sizeof dom_js},
    {"Dashboard/entries.js", entries_js, sizeof entries_js},
    {"Dashboard/fields.js", fields_js, sizeof fields_js},
    {"Dashboard/form.js", form_js, sizeof form_js},
    {"Dashboard/format.js", format_js, sizeof format_js},
    {"Dashboard/groups.js", groups_js, sizeof groups_js},
    {"Dashboard/lists.js", lists_js, sizeof lists_js},
    {"Dashboard/notices.js", notices_js, sizeof notices_js},
    {"Dashboard/overview.js", overview_js, sizeof overview_js},
    {"Dashboard/pause-dialog.js", pause_dialog_js, sizeof pause_dialog_js},
    {"Dashboard/queries.js", queries_js, sizeof queries_js},
    {"Dashboard/rankings.js", rankings_js, sizeof rankings_js},
    {"Dashboard/records.js", records_js, sizeof records_js},
    {"Dashboard/replicas.js", replicas_js, sizeof replicas_js},
    {"Dashboard/requests.js", requests_js, sizeof requests_js},
    {"Dashboard/rule-dialog.js", rule_dialog_js, sizeof rule_dialog_js},
    {"Dashboard/rules.js", rules_js, sizeof rules_js},
    {"Dashboard/schedule.js", schedule_js, sizeof schedule_js},
    {"Dashboard/scope.js", scope_js, sizeof scope_js},
    {"Dashboard/sign-in.js", sign_in_js, sizeof sign_in_js},
    {"Dashboard/upstreams.js", upstreams_js, sizeof upstreams_js},
    {"Dashboard/why.js", why_js, sizeof why_js},
    {"Dashboard/openapi.json", openapi_json, sizeof openapi_json},
    {"Dashboard/help.html", help_html, sizeof help_html},
    {"Dashboard/help.css", help_css, sizeof help_css},
    {"Dashboard/help.js", help_js, sizeof help_js},
};

const struct pinion_asset *pinion_find_asset(const char *name) {
  for (size_t index = 0; index < sizeof files / sizeof *files; index++) {
    if (strcmp(files[index].name, name) == 0) return &files[index];
  }
  return NULL;
}
