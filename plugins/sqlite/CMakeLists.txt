pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)

# What the sink shares with the tools that read its database.
bearingd_library(database SOURCES database.c LINK base PkgConfig::JANSSON PkgConfig::SQLITE)

bearingd_plugin(sqlite SOURCES backlog.c retention.c sqlite.c store.c LINK database)
