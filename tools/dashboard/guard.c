#include "guard.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { WRONG_PASSWORD_PAUSE_US = 250000 };

bool guard_is_loopback(const char *address)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, address, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, address, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

/* Any port will do, since a tunnel may change it. */
static bool names_this_pc(const char *host)
{
    char name[INET6_ADDRSTRLEN + 1];
    bool bracket = host[0] == '[';
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + bracket, bracket ? "]" : ":"),
             host + bracket);
    return strcasecmp(name, "localhost") == 0 || guard_is_loopback(name);
}

/* Takes as long wherever the two differ. */
static bool same_secret(const char *given, const char *secret)
{
    size_t given_length = strlen(given);
    size_t length = strlen(secret);
    volatile unsigned difference = given_length != length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ secret[i % length]);
    return difference == 0;
}

static bool knows_password(struct MHD_Connection *connection, const char *password)
{
    char *given = nullptr;
    char *user = MHD_basic_auth_get_username_password(connection, &given);
    bool right = given && same_secret(given, password);
    if (given && !right)
        usleep(WRONG_PASSWORD_PAUSE_US);
    MHD_free(user);
    MHD_free(given);
    return right;
}

/*
 * A browser names the page that posts in Origin. Nor will it post JSON for another site without
 * asking first, which we never grant.
 */
static bool comes_from_our_page(struct MHD_Connection *connection)
{
    const char *origin = header(connection, "Origin");
    const char *site = strstr(origin, "://");
    if (origin[0] && (!site || strcasecmp(site + strlen("://"), header(connection, "Host")) != 0))
        return false;
    const char *type = header(connection, "Content-Type");
    return strncasecmp(type, "application/json", strlen("application/json")) == 0;
}

unsigned guard_check(struct MHD_Connection *connection, const char *password, bool acts,
                     struct bd_error *error)
{
    /* Another site can point its own name at 127.0.0.1. It cannot bring the password along. */
    if (!password && !names_this_pc(header(connection, "Host"))) {
        bd_explain(error, "without a password the dashboard answers only to localhost");
        return MHD_HTTP_FORBIDDEN;
    }
    if (password && !knows_password(connection, password)) {
        bd_explain(error, "the dashboard needs its password, with any user name");
        return MHD_HTTP_UNAUTHORIZED;
    }
    if (acts && !comes_from_our_page(connection)) {
        bd_explain(error, "actions are taken only as JSON, and from no other site");
        return MHD_HTTP_FORBIDDEN;
    }
    return MHD_HTTP_OK;
}
