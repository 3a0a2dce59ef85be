//! What the databases' own functions do.
//!
//! Each database has its own list of harmless functions, because a name that is built into one
//! could be defined as anything in another.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::Dialect;
use crate::kinds::lists;

/// What calling a function does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Behaviour {
    /// It only computes a value.
    Harmless,
    /// It changes data in the database, as advancing a sequence does.
    Writes,
    /// It changes something outside the tables: settings, files, other sessions or other databases.
    HasOutsideEffects,
    Unknown,
}

/// Looks a function up by its name, in the case in which the database would.
pub(super) fn behaviour(name: &str, dialect: Dialect) -> Behaviour {
    if harmless_functions(dialect).contains(name) {
        return Behaviour::Harmless;
    }

    if matches!(name, "nextval" | "setval") {
        return Behaviour::Writes;
    }

    let mut prefixes = OUTSIDE_EFFECT_PREFIXES.split_ascii_whitespace();

    if lists(OUTSIDE_EFFECTS, name) || prefixes.any(|prefix| name.starts_with(prefix)) {
        return Behaviour::HasOutsideEffects;
    }

    Behaviour::Unknown
}

type Names = HashSet<&'static str>;

fn harmless_functions(dialect: Dialect) -> &'static Names {
    static POSTGRESQL: LazyLock<Names> = LazyLock::new(|| with_common(HARMLESS_IN_POSTGRESQL));
    static MYSQL: LazyLock<Names> = LazyLock::new(|| with_common(HARMLESS_IN_MYSQL));
    static SQLITE: LazyLock<Names> = LazyLock::new(|| with_common(HARMLESS_IN_SQLITE));

    match dialect {
        Dialect::PostgreSql => &POSTGRESQL,
        Dialect::MySql => &MYSQL,
        Dialect::Sqlite => &SQLITE,
    }
}

fn with_common(own: &'static str) -> Names {
    HARMLESS_EVERYWHERE
        .split_ascii_whitespace()
        .chain(own.split_ascii_whitespace())
        .collect()
}

const OUTSIDE_EFFECTS: &str = "edit fts3_tokenizer get_lock lo_creat lo_create lo_export \
    lo_from_bytea lo_import lo_put lo_truncate lo_unlink load_extension lowrite optimize \
    pg_cancel_backend pg_notify pg_promote pg_reload_conf pg_rotate_logfile pg_switch_wal \
    pg_terminate_backend release_all_locks release_lock set_config setseed sys_eval sys_exec \
    writefile";

const OUTSIDE_EFFECT_PREFIXES: &str = "dblink pg_advisory_ pg_backup_ pg_create_ pg_drop_ pg_file_ \
    pg_logical_ pg_replication_ pg_stat_reset pg_try_advisory_";

const HARMLESS_EVERYWHERE: &str = "abs acos asin atan atan2 avg ceil ceiling coalesce concat \
    concat_ws cos count cume_dist current_date current_time current_timestamp date degrees \
    dense_rank exp first_value floor format json_array json_object lag last_value lead length ln \
    log log10 lower ltrim max min mod nth_value ntile nullif octet_length percent_rank pi pow \
    power radians rank replace round row_number rtrim sign sin sqrt substr substring sum tan time \
    trim upper";

const HARMLESS_IN_POSTGRESQL: &str = "acosh age all any array array_agg array_append array_cat \
    array_dims array_fill array_length array_lower array_ndims array_position array_positions \
    array_prepend array_remove array_replace array_to_json array_to_string array_upper ascii asinh \
    atanh bit_and bit_count bit_length bit_or bit_xor bool_and bool_or btrim cardinality cbrt \
    char_length character_length chr clock_timestamp col_description convert_from convert_to corr \
    cosh cot covar_pop covar_samp cube current_catalog current_database current_role \
    current_schema current_schemas current_setting current_user currval date_bin date_part \
    date_trunc daterange decode div encode enum_first enum_last enum_range every extract factorial \
    family format_type gcd gen_random_uuid generate_series generate_subscripts get_bit get_byte \
    greatest grouping has_column_privilege has_database_privilege has_schema_privilege \
    has_table_privilege host initcap int4range int8range isempty isfinite json_agg \
    json_array_elements json_array_elements_text json_array_length json_arrayagg json_build_array \
    json_build_object json_each json_each_text json_exists json_extract_path \
    json_extract_path_text json_object_agg json_object_keys json_objectagg json_populate_record \
    json_populate_recordset json_query json_strip_nulls json_to_record json_to_recordset \
    json_typeof json_value jsonb_agg jsonb_array_elements jsonb_array_elements_text \
    jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text \
    jsonb_exists jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object \
    jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_match jsonb_path_query \
    jsonb_path_query_array jsonb_path_query_first jsonb_populate_record jsonb_populate_recordset \
    jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof \
    justify_days justify_hours justify_interval lastval lcm least left localtime localtimestamp \
    lower_inc lower_inf lpad make_date make_interval make_time make_timestamp make_timestamptz \
    masklen md5 mode netmask network normalize now num_nonnulls num_nulls numrange obj_description \
    overlay percentile_cont percentile_disc pg_backend_pid pg_blocking_pids pg_column_size \
    pg_database_size pg_encoding_to_char pg_function_is_visible pg_get_constraintdef pg_get_expr \
    pg_get_function_arguments pg_get_function_result pg_get_functiondef pg_get_indexdef \
    pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_has_role \
    pg_indexes_size pg_is_in_recovery pg_postmaster_start_time pg_relation_size pg_size_bytes \
    pg_size_pretty pg_table_is_visible pg_table_size pg_total_relation_size pg_type_is_visible \
    pg_typeof phraseto_tsquery plainto_tsquery position quote_ident quote_literal quote_nullable \
    random range_agg regexp_count regexp_instr regexp_like regexp_match regexp_matches \
    regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr regr_avgx regr_avgy \
    regr_count regr_intercept regr_r2 regr_slope repeat reverse right rollup row row_to_json rpad \
    scale session_user setweight sha224 sha256 sha384 sha512 similarity sinh some split_part \
    starts_with statement_timestamp stddev stddev_pop stddev_samp string_agg string_to_array \
    string_to_table strpos tanh timeofday timezone to_ascii to_char to_date to_hex to_json \
    to_jsonb to_number to_regclass to_regtype to_timestamp to_tsquery to_tsvector \
    transaction_timestamp translate trim_array trim_scale trunc ts_headline ts_rank ts_rank_cd \
    tsrange tstzrange unaccent unnest upper_inc upper_inf user uuid_generate_v4 var_pop var_samp \
    variance version websearch_to_tsquery width_bucket";

const HARMLESS_IN_MYSQL: &str = "adddate addtime any_value ascii bin bin_to_uuid bit_and bit_count \
    bit_length bit_or bit_xor char char_length character_length charset collation connection_id \
    conv convert_tz cot crc32 curdate current_user curtime database date_add date_format date_sub \
    datediff day dayname dayofmonth dayofweek dayofyear elt field find_in_set found_rows \
    from_base64 from_days from_unixtime greatest group_concat grouping hex hour if ifnull \
    inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr isnull json_array_append json_arrayagg \
    json_contains json_contains_path json_depth json_extract json_insert json_keys json_length \
    json_merge_patch json_merge_preserve json_objectagg json_overlaps json_pretty json_quote \
    json_remove json_replace json_search json_set json_type json_unquote json_valid json_value \
    last_day last_insert_id lcase least left localtime localtimestamp locate log2 lpad makedate \
    maketime md5 microsecond mid minute month monthname now oct ord period_add period_diff \
    position quarter quote rand regexp_instr regexp_like regexp_replace regexp_substr repeat \
    reverse right row row_count rpad schema sec_to_time second session_user sha sha1 sha2 soundex \
    space std stddev stddev_pop stddev_samp str_to_date strcmp subdate substring_index subtime \
    sysdate time_format time_to_sec timediff timestamp timestampadd timestampdiff to_base64 \
    to_days to_seconds truncate ucase unhex unix_timestamp user utc_date utc_time utc_timestamp \
    uuid uuid_to_bin values var_pop var_samp variance version week weekday weekofyear year \
    yearweek";

const HARMLESS_IN_SQLITE: &str = "acosh asinh atanh bm25 changes char cosh datetime \
    generate_series glob group_concat hex highlight if ifnull iif instr json json_array_length \
    json_each json_error_position json_extract json_group_array json_group_object json_insert \
    json_patch json_pretty json_quote json_remove json_replace json_set json_tree json_type \
    json_valid jsonb jsonb_array jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert \
    jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set julianday last_insert_rowid like \
    likelihood likely log2 median printf quote random randomblob sinh snippet soundex \
    sqlite_source_id sqlite_version strftime string_agg tanh timediff total total_changes trunc \
    typeof unhex unicode unixepoch unlikely zeroblob";
