"""The words by which statements are told apart, in lower case and for all three dialects."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


READING_VERBS = _words("select with values table show")

# SQL Server needs no semicolon before the next statement, so its verbs count wherever they stand.
WRITING_WORDS = _words("""
    insert update delete merge into share exec execute create alter drop truncate grant revoke deny backup
    restore dbcc kill shutdown reconfigure commit rollback begin set next waitfor bulk checkpoint disable
    enable send receive updatetext writetext
""")

OUTSIDE_TRANSACTIONS = _words("""
    begin start commit end rollback abort prepare vacuum reindex cluster discard attach detach pragma
""")

HARMLESS_FAMILIES = ("json", "array_", "regexp_", "date", "make_", "percentile_", "stddev", "pg_get_")

# Keywords and types that a parenthesis may follow, and functions that only compute.
HARMLESS_CALLS = _words("""
    all and any apply array as between by case distinct else except exists filter from group having ilike in
    intersect is join lateral like limit materialized not offset on or over row select some then top union
    using values when where with zone cube rollup sets
    char character decimal float nchar numeric nvarchar timestamp timestamptz time varbinary varchar varying
    avg bool_and bool_or count count_big every group_concat max min string_agg sum total variance
    dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    abs ceil ceiling exp floor greatest least ln log mod power random round sign sqrt trunc
    cast coalesce convert ifnull iif isnull nullif try_cast try_convert typeof pg_typeof
    ascii btrim char_length charindex chr concat concat_ws decode encode format hex initcap instr left len
    length lower lpad ltrim md5 octet_length position printf repeat replace reverse right rpad rtrim
    split_part starts_with string_split string_to_array strpos stuff substr substring translate trim upper
    age clock_timestamp day eomonth extract getdate getutcdate julianday month now strftime sysdatetime
    sysutcdatetime timezone unixepoch year to_char to_date to_json to_jsonb to_number to_timestamp
    cardinality generate_series openjson row_to_json unnest
    current_database current_setting db_name object_id pg_database_size pg_relation_size pg_size_pretty
    pg_total_relation_size serverproperty sqlite_version version
""")

# No other statement can end a read-only transaction or lift its restriction.
VERBS_WHEN_READ_ONLY = READING_VERBS | _words("explain pragma")
BARRED_ON_SQL_SERVER = WRITING_WORDS - _words("begin set next share waitfor disable enable send receive")
