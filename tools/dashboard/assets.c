#include "assets.h"

#include "base/memory.h"

#include <string.h>

static const char index_html[] = {
#embed "web/index.html" suffix(, 0)
};
static const char style_css[] = {
#embed "web/style.css" suffix(, 0)
};
static const char icon_svg[] = {
#embed "web/icon.svg" suffix(, 0)
};
static const char dygraph_js[] = {
#embed DYGRAPHS suffix(, 0)
};
static const char alarms_js[] = {
#embed "web/alarms.js" suffix(, 0)
};
static const char app_js[] = {
#embed "web/app.js" suffix(, 0)
};
static const char chart_js[] = {
#embed "web/chart.js" suffix(, 0)
};
static const char dom_js[] = {
#embed "web/dom.js" suffix(, 0)
};
static const char evidence_js[] = {
#embed "web/evidence.js" suffix(, 0)
};
static const char overview_js[] = {
#embed "web/overview.js" suffix(, 0)
};
static const char point_js[] = {
#embed "web/point.js" suffix(, 0)
};
static const char server_js[] = {
#embed "web/server.js" suffix(, 0)
};
static const char trends_js[] = {
#embed "web/trends.js" suffix(, 0)
};
static const char words_js[] = {
#embed "web/words.js" suffix(, 0)
};

static const char script[] = "text/javascript; charset=utf-8";

static const struct asset assets[] = {
    {"/", "text/html; charset=utf-8", index_html},
    {"/style.css", "text/css", style_css},
    {"/icon.svg", "image/svg+xml", icon_svg},
    {"/dygraph.js", script, dygraph_js},
    {"/alarms.js", script, alarms_js},
    {"/app.js", script, app_js},
    {"/chart.js", script, chart_js},
    {"/dom.js", script, dom_js},
    {"/evidence.js", script, evidence_js},
    {"/overview.js", script, overview_js},
    {"/point.js", script, point_js},
    {"/server.js", script, server_js},
    {"/trends.js", script, trends_js},
    {"/words.js", script, words_js},
};

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(assets); i++)
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    return nullptr;
}
