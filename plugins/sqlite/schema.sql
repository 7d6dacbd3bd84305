-- The tables are the sink's own. The views, which docs/database.md describes, are for readers.
--
-- `served_s` is the clock of retention: seconds of monitoring since the database was made. It owes
-- nothing to the time of day, so a stepped clock cannot age a row.

CREATE TABLE progress (served_s INTEGER NOT NULL, rolled_up_id INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0);

CREATE TABLE points (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

-- The two busy tables are indexed by time alone. An index by point would dirty a page for every
-- point at every commit, and wear out a small SSD.
CREATE TABLE label_runs (
    id INTEGER PRIMARY KEY, served_s INTEGER NOT NULL, point_id INTEGER NOT NULL,
    unix_time REAL NOT NULL, span_ms INTEGER NOT NULL, label TEXT NOT NULL,
    windows INTEGER NOT NULL, confidence_permille INTEGER);
CREATE INDEX label_runs_by_time ON label_runs (unix_time);

CREATE TABLE condition_seconds (
    id INTEGER PRIMARY KEY, served_s INTEGER NOT NULL, point_id INTEGER NOT NULL,
    unix_time REAL NOT NULL, state TEXT, fault TEXT, severity TEXT, rpm REAL,
    rms REAL, peak REAL, crest REAL, kurtosis REAL, velocity_mm_s REAL, zone TEXT,
    inner_score REAL, outer_score REAL, ball_score REAL, cage_score REAL,
    label TEXT, label_share REAL, classified REAL, reason TEXT);
CREATE INDEX condition_seconds_by_time ON condition_seconds (unix_time);

-- `received` is the PC's time when the sink got the message, or 0 once the daemon has stopped.
CREATE TABLE latest_conditions (
    point_id INTEGER PRIMARY KEY, condition_id INTEGER, received REAL, action TEXT, unit TEXT,
    zone_ab_mm_s REAL, zone_bc_mm_s REAL, zone_cd_mm_s REAL,
    baseline TEXT, baseline_progress REAL, baseline_rms REAL, baseline_velocity_mm_s REAL);

CREATE TABLE latest_statuses (
    point_id INTEGER PRIMARY KEY, served_s INTEGER, received REAL, unix_time REAL, health TEXT,
    problems TEXT, rate_hz REAL, model TEXT, samples INTEGER, samples_lost INTEGER, gaps INTEGER,
    windows INTEGER, windows_skipped INTEGER, messages_dropped INTEGER);

CREATE TABLE roll_ups (
    period_s INTEGER, point_id INTEGER, unix_time INTEGER, served_s INTEGER,
    normal_s INTEGER, unknown_s INTEGER, abnormal_s INTEGER, fault_s INTEGER, stopped_s INTEGER,
    sensor_fault_s INTEGER, danger_s INTEGER, fault TEXT, rpm_count INTEGER, rpm_sum REAL,
    rms_count INTEGER, rms_sum REAL, rms_max REAL,
    velocity_count INTEGER, velocity_sum REAL, velocity_max REAL, peak_max REAL, kurtosis_max REAL,
    inner_max REAL, outer_max REAL, ball_max REAL, cage_max REAL, label TEXT,
    PRIMARY KEY (period_s, point_id, unix_time)) WITHOUT ROWID;
CREATE INDEX roll_ups_by_age ON roll_ups (period_s, served_s);

CREATE TABLE alarm_events (
    id INTEGER PRIMARY KEY, point_id INTEGER NOT NULL, unix_time REAL NOT NULL, alarm TEXT,
    state TEXT, active INTEGER, severity TEXT, condition TEXT, fault TEXT, reason TEXT, raised TEXT,
    shelved_until TEXT, operator TEXT, note TEXT, capture TEXT);
CREATE INDEX alarm_events_by_point ON alarm_events (point_id, alarm);
CREATE INDEX alarm_events_by_time ON alarm_events (unix_time);

CREATE TABLE saved_captures (
    name TEXT PRIMARY KEY, served_s INTEGER, point_id INTEGER, unix_time REAL, cause TEXT,
    seconds REAL, rate_hz REAL);
CREATE INDEX saved_captures_by_point ON saved_captures (point_id, unix_time);

CREATE VIEW labels AS
SELECT name AS point, strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time,
       span_ms / 1e3 AS span_s, label, windows, confidence_permille / 1e3 AS confidence
FROM label_runs JOIN points ON points.id = point_id;

CREATE VIEW conditions AS
SELECT name AS point, strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time,
       state, fault, severity, reason, rpm, rms, peak, crest, kurtosis, velocity_mm_s, zone,
       inner_score, outer_score, ball_score, cage_score, label, label_share, classified
FROM condition_seconds JOIN points ON points.id = point_id;

-- Old news of trouble still stands. Old news that all is well vouches for nothing.
CREATE VIEW current_condition AS
SELECT name AS point, strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time,
       iif(stands, state, 'unknown') AS state, stale, state AS last_state, fault, severity,
       iif(stands, reason, 'No current data comes from the daemon.') AS reason,
       iif(stands, action, NULL) AS action,
       rpm, unit, rms, peak, crest, kurtosis, velocity_mm_s, zone,
       zone_ab_mm_s, zone_bc_mm_s, zone_cd_mm_s, inner_score, outer_score, ball_score, cage_score,
       baseline, baseline_progress, baseline_rms, baseline_velocity_mm_s,
       label, label_share, classified
FROM (SELECT *, NOT stale OR state IN ('abnormal', 'fault', 'sensor_fault') AS stands
      FROM (SELECT *, abs((julianday('now') - 2440587.5) * 86400 - received) > 5 AS stale
            FROM latest_conditions) AS latest
      JOIN points ON points.id = latest.point_id
      LEFT JOIN condition_seconds ON condition_seconds.id = condition_id);

CREATE VIEW current_status AS
SELECT name AS point, strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time,
       CASE WHEN abs((julianday('now') - 2440587.5) * 86400 - received) > 6 THEN 'down'
            ELSE health END AS health,
       problems, rate_hz, model, samples, samples_lost, gaps, windows, windows_skipped,
       messages_dropped
FROM latest_statuses JOIN points ON points.id = point_id;

CREATE VIEW alarm_history AS
SELECT alarm_events.id, name AS point,
       strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time, alarm, state,
       active, severity, condition, fault, reason, raised, shelved_until, operator AS "by", note,
       capture
FROM alarm_events JOIN points ON points.id = point_id;

CREATE VIEW active_alarms AS
SELECT * FROM alarm_history
WHERE state <> 'normal' AND id IN (
    SELECT (SELECT max(id) FROM alarm_events WHERE point_id = points.id AND alarm = kind)
    FROM points, (SELECT 'machine' AS kind UNION ALL SELECT 'sensor'));

CREATE VIEW captures AS
SELECT saved_captures.name, points.name AS point,
       strftime('%Y-%m-%dT%H:%M:%fZ', unix_time, 'unixepoch') AS time, unix_time,
       cause AS "trigger", seconds, rate_hz
FROM saved_captures JOIN points ON points.id = point_id;

-- CROSS JOIN makes a query by time alone go through each point's part of the key.
CREATE VIEW trends AS
SELECT name AS point, strftime('%Y-%m-%dT%H:%M:%SZ', unix_time, 'unixepoch') AS time, unix_time,
       period_s,
       CASE WHEN fault_s THEN 'fault' WHEN abnormal_s THEN 'abnormal'
            WHEN sensor_fault_s THEN 'sensor_fault' WHEN unknown_s THEN 'unknown'
            WHEN normal_s THEN 'normal' ELSE 'stopped' END AS state,
       fault, CASE WHEN danger_s THEN 'danger' WHEN fault_s OR abnormal_s THEN 'warning' END
           AS severity,
       normal_s + unknown_s + abnormal_s + fault_s + stopped_s + sensor_fault_s AS seconds,
       normal_s, unknown_s, abnormal_s, fault_s, stopped_s, sensor_fault_s,
       rpm_sum / rpm_count AS rpm, rms_sum / rms_count AS rms, rms_max,
       velocity_sum / velocity_count AS velocity_mm_s, velocity_max AS velocity_max_mm_s,
       peak_max AS peak, kurtosis_max AS kurtosis, inner_max AS inner_score,
       outer_max AS outer_score, ball_max AS ball_score, cage_max AS cage_score, label
FROM points CROSS JOIN roll_ups ON points.id = point_id;

CREATE VIEW trend_minutely AS SELECT * FROM trends WHERE period_s = 60;
CREATE VIEW trend_hourly AS SELECT * FROM trends WHERE period_s = 3600;
