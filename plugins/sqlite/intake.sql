-- How messages become rows. These views and triggers belong to the sink's connection alone.

CREATE TEMP VIEW intake (type, point_id, unix_time, received, json) AS SELECT 0, 0, 0, 0, 0;

CREATE TEMP TRIGGER take_condition INSTEAD OF INSERT ON intake WHEN new.type = 'condition' BEGIN
    INSERT INTO condition_seconds VALUES (
        NULL, (SELECT served_s FROM progress), new.point_id, new.unix_time,
        new.json ->> '$.state', new.json ->> '$.fault', new.json ->> '$.severity',
        new.json ->> '$.rpm', new.json ->> '$.levels.rms', new.json ->> '$.levels.peak',
        new.json ->> '$.levels.crest', new.json ->> '$.levels.kurtosis',
        new.json ->> '$.levels.velocity_mm_s', new.json ->> '$.levels.zone',
        new.json ->> '$.evidence.defects.inner.score', new.json ->> '$.evidence.defects.outer.score',
        new.json ->> '$.evidence.defects.ball.score', new.json ->> '$.evidence.defects.cage.score',
        new.json ->> '$.evidence.network.label', new.json ->> '$.evidence.network.share',
        new.json ->> '$.classified', new.json ->> '$.reason');
    REPLACE INTO latest_conditions VALUES (
        new.point_id, last_insert_rowid(), new.received,
        new.json ->> '$.action', new.json ->> '$.levels.unit',
        new.json ->> '$.levels.zone_limits_mm_s[0]', new.json ->> '$.levels.zone_limits_mm_s[1]',
        new.json ->> '$.levels.zone_limits_mm_s[2]', new.json ->> '$.evidence.baseline.state',
        new.json ->> '$.evidence.baseline.progress', new.json ->> '$.evidence.baseline.rms',
        new.json ->> '$.evidence.baseline.velocity_mm_s');
END;

CREATE TEMP TRIGGER take_status INSTEAD OF INSERT ON intake WHEN new.type = 'status' BEGIN
    REPLACE INTO latest_statuses VALUES (
        new.point_id, (SELECT served_s FROM progress), new.received, new.unix_time,
        new.json ->> '$.health', new.json ->> '$.problems', new.json ->> '$.rate_hz',
        new.json ->> '$.model', new.json ->> '$.counters.samples',
        new.json ->> '$.counters.samples_lost', new.json ->> '$.counters.gaps',
        new.json ->> '$.counters.windows', new.json ->> '$.counters.windows_skipped',
        new.json ->> '$.counters.messages_dropped');
    -- A point whose sensor is absent from the start is listed all the same.
    INSERT OR IGNORE INTO latest_conditions (point_id, received) VALUES (new.point_id, 0);
END;

CREATE TEMP TRIGGER take_alarm INSTEAD OF INSERT ON intake WHEN new.type = 'alarm' BEGIN
    INSERT OR IGNORE INTO alarm_events VALUES (
        new.json ->> '$.id', new.point_id, new.unix_time, new.json ->> '$.alarm',
        new.json ->> '$.state', new.json ->> '$.active', new.json ->> '$.severity',
        new.json ->> '$.condition', new.json ->> '$.fault', new.json ->> '$.reason',
        new.json ->> '$.raised', new.json ->> '$.shelved_until', new.json ->> '$.by',
        new.json ->> '$.note', new.json ->> '$.capture');
END;

CREATE TEMP TRIGGER take_capture INSTEAD OF INSERT ON intake WHEN new.type = 'capture' BEGIN
    REPLACE INTO saved_captures VALUES (
        new.json ->> '$.name', (SELECT served_s FROM progress), new.point_id, new.unix_time,
        new.json ->> '$.trigger', new.json ->> '$.seconds', new.json ->> '$.rate_hz');
END;

-- Adds the seconds that are not yet rolled up to their minutes and hours. A stopped machine or a
-- bad sensor adds to the count of its state, and not to the levels. Behind its row's number, the
-- greatest fault or label is the last one.
CREATE TEMP VIEW roll_up AS SELECT 0;

CREATE TEMP TRIGGER take_roll_up INSTEAD OF INSERT ON roll_up BEGIN
    INSERT INTO roll_ups
    SELECT period_s, point_id, CAST(unix_time / period_s AS INTEGER) * period_s AS start,
           max(served_s), sum(state = 'normal'), sum(state = 'unknown'), sum(state = 'abnormal'),
           sum(state = 'fault'), sum(state = 'stopped'), sum(state = 'sensor_fault'),
           count(*) FILTER (WHERE running AND severity = 'danger'),
           substr(max(number || fault), 21),
           count(rpm) FILTER (WHERE running), total(rpm) FILTER (WHERE running),
           count(rms) FILTER (WHERE running), total(rms) FILTER (WHERE running),
           max(rms) FILTER (WHERE running), count(velocity_mm_s) FILTER (WHERE running),
           total(velocity_mm_s) FILTER (WHERE running), max(velocity_mm_s) FILTER (WHERE running),
           max(peak) FILTER (WHERE running), max(kurtosis) FILTER (WHERE running),
           max(inner_score) FILTER (WHERE running), max(outer_score) FILTER (WHERE running),
           max(ball_score) FILTER (WHERE running), max(cage_score) FILTER (WHERE running),
           substr(max(number || label) FILTER (WHERE running), 21)
    FROM (SELECT *, state NOT IN ('stopped', 'sensor_fault') AS running,
                 format('%020d', id) AS number
          FROM condition_seconds WHERE id > (SELECT rolled_up_id FROM progress)),
         (SELECT 60 AS period_s UNION ALL SELECT 3600)
    WHERE true GROUP BY period_s, point_id, start
    ON CONFLICT DO UPDATE SET
        served_s = excluded.served_s,
        normal_s = normal_s + excluded.normal_s, unknown_s = unknown_s + excluded.unknown_s,
        abnormal_s = abnormal_s + excluded.abnormal_s, fault_s = fault_s + excluded.fault_s,
        stopped_s = stopped_s + excluded.stopped_s,
        sensor_fault_s = sensor_fault_s + excluded.sensor_fault_s,
        danger_s = danger_s + excluded.danger_s, fault = coalesce(excluded.fault, fault),
        rpm_count = rpm_count + excluded.rpm_count, rpm_sum = rpm_sum + excluded.rpm_sum,
        rms_count = rms_count + excluded.rms_count, rms_sum = rms_sum + excluded.rms_sum,
        velocity_count = velocity_count + excluded.velocity_count,
        velocity_sum = velocity_sum + excluded.velocity_sum,
        rms_max = greater(rms_max, excluded.rms_max),
        velocity_max = greater(velocity_max, excluded.velocity_max),
        peak_max = greater(peak_max, excluded.peak_max),
        kurtosis_max = greater(kurtosis_max, excluded.kurtosis_max),
        inner_max = greater(inner_max, excluded.inner_max),
        outer_max = greater(outer_max, excluded.outer_max),
        ball_max = greater(ball_max, excluded.ball_max),
        cage_max = greater(cage_max, excluded.cage_max), label = coalesce(excluded.label, label);
    UPDATE progress SET rolled_up_id = (SELECT coalesce(max(id), 0) FROM condition_seconds);
END;
