#include "assets.h"

#include "base/embed.h"
#include "base/memory.h"

#include <string.h>

EMBED_TEXT(index_html, WEB_DIR "/index.html");
EMBED_TEXT(style_css, WEB_DIR "/style.css");
EMBED_TEXT(icon_svg, WEB_DIR "/icon.svg");
EMBED_TEXT(dygraph_js, DYGRAPHS);
EMBED_TEXT(alarms_js, WEB_DIR "/alarms.js");
EMBED_TEXT(app_js, WEB_DIR "/app.js");
EMBED_TEXT(chart_js, WEB_DIR "/chart.js");
EMBED_TEXT(dom_js, WEB_DIR "/dom.js");
EMBED_TEXT(evidence_js, WEB_DIR "/evidence.js");
EMBED_TEXT(overview_js, WEB_DIR "/overview.js");
EMBED_TEXT(point_js, WEB_DIR "/point.js");
EMBED_TEXT(server_js, WEB_DIR "/server.js");
EMBED_TEXT(trends_js, WEB_DIR "/trends.js");
EMBED_TEXT(words_js, WEB_DIR "/words.js");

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
    return NULL;
}
