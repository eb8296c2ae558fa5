# Writes a script's values as JSON, but for control characters, which captured.py escapes. ConvertTo-Json would not
# do: it has no bound on its work, cuts what is too deep, and writes dates and enums differently in each version.
#
# $Json holds the text so far, the room that is left, and the first problem. Writing goes on after a value that is
# no data, because secrets beside it must still be found.

$AddJson = {
    param($Json, $Value)
    $values = [object[]]::new(1)
    $values[0] = $Value
    try { & $__np['WriteMembers'] $Json $null $values 0 }
    catch { $Json['Problem'] = 'unreadable'; $Json['Stopped'] = $true }
}.Ast.GetScriptBlock()

$KindOf = {
    param($Value, $Type)
    $name = $Type.FullName
    if ($Value -is [securestring] -or $Value -is [pscredential] -or $Value -is [Net.NetworkCredential]) { return 'secret' }
    if ($Value -is [enum] -or $Value -is [IO.FileSystemInfo]) { return 'text' }
    if ($name -match '^System\.(S?Byte|U?Int\d+|Decimal|Numerics\.BigInteger)$') { return 'exact' }
    if ($Value -is [double] -or $Value -is [single]) { return 'float' }
    if ($Value -is [datetime] -or $Value -is [DateTimeOffset]) { return 'time' }
    if ($name -eq 'System.DateOnly') { return 'day' }
    if ($Value -is [switch]) { return 'switch' }
    if ($Value -is [DBNull]) { return 'null' }
    if ($Value -is [Collections.IDictionary]) { return 'table' }
    if ($name -eq 'System.Data.DataTable') { return 'rows' }
    if ($name -eq 'System.Data.DataRow') { return 'row' }
    if ($name -eq 'Microsoft.Management.Infrastructure.CimInstance') { return 'cim' }
    if ($name -match '^System\.Collections\.(DictionaryEntry|Generic\.KeyValuePair`2\[.*\]\])$') { return 'pair' }
    # Any other sequence may be endless, or be used up by reading it.
    if ($Value -is [Collections.ICollection] -or $name -match '^System\.Collections\.Generic\.HashSet`1\[') { return 'list' }
    if ($Value -is [IDisposable] -or $Value -is [Collections.IEnumerable] -or $name -like '*.PSSession') { return 'other' }
    $isOwnClass = $Type.Assembly.IsDynamic -or -not $Type.Assembly.Location
    if ($isOwnClass -or $name -match '^Microsoft\.PowerShell\.Commands\.(\w+Measure|Group\w*|FileHash)Info') { return 'object' }
    if ([string]$Value -eq $Type.ToString()) { 'other' } else { 'text' }
}.Ast.GetScriptBlock()

# The items of a list or, with $Names, the members of an object. A call costs as much as ten plain values.
$WriteMembers = {
    param($Json, $Names, $Values, $Level)
    $out = $Json['Text']
    $most = $Json['Characters']
    $Json['Values'] = $Json['Values'] - $Values.get_Count()
    $stop = if (-1 -ge $Json['Values']) { 'large' } elseif ($Level -gt $Json['Levels']) { 'deep' }
    $at = 0
    if (-not $stop) {
        foreach ($value in $Values) {
            $lead = if ($at) { ',' } else { '' }
            if ($null -ne $Names) { $lead += '"' + $Names[$at].Replace('\', '\\').Replace('"', '\"') + '":' }
            $at++
            $word = 'null'
            $text = $null
            if ($value -is [string]) { $text = $value }
            elseif ($value -is [bool]) { $word = if ($value) { 'true' } else { 'false' } }
            elseif ($value -is [int]) {
                # An enum from another session is a number that remembers its name.
                if ($value -is [psobject] -and $value.pstypenames -contains 'Deserialized.System.Enum') { $text = $value.ToString() }
                else { $word = [string]$value }
            }
            elseif ($null -ne $value) {
                if ($value -is [System.Management.Automation.PSCustomObject]) { $kind = 'object' }
                else {
                    $type = $value.psobject.BaseObject.GetType()
                    $kind = $__np['Kinds'][$type]
                    if (-not $kind) { $kind = $__np['Kinds'][$type] = & $__np['KindOf'] $value $type }
                }
                $keys = $inner = $problem = $null
                switch ($kind) {
                    'object' { $members = $value.psobject.Properties }
                    'cim' { $members = $value.CimInstanceProperties }
                    'text' { $text = [string]$value }
                    'exact' { $word = $value.ToString([cultureinfo]::InvariantCulture) }
                    'float' {
                        $word = $value.ToString('R', [cultureinfo]::InvariantCulture)
                        if ($word -notmatch '\d') { $problem = "number $word" }
                    }
                    'time' {
                        # The earliest and the latest time fit no offset but zero.
                        $time = if ($value -is [datetime] -and $value.Year -in 1, 9999) { [DateTimeOffset]::new($value.Ticks, [timespan]::Zero) }
                        else { [DateTimeOffset]$value }
                        $text = $time.ToString('yyyy-MM-ddTHH:mm:ss.FFFFFFFzzz', [cultureinfo]::InvariantCulture)
                    }
                    'day' { $text = $value.ToString('o') }
                    'switch' { $word = if ($value) { 'true' } else { 'false' } }
                    'list' { $inner = $value }
                    'rows' { $inner = $value.Rows }
                    'row' { $keys = [string[]]$value.psbase.Table.Columns.ColumnName; $inner = $value.psbase.ItemArray }
                    'pair' { $keys = 'Key', 'Value'; $inner = $value.Key, $value.Value }
                    'table' {
                        $inner = $value.psbase.Values
                        if ($inner.get_Count() -le $Json['Values']) {
                            $keys = [string[]]@($value.psbase.Keys)
                            if ([Collections.Generic.HashSet[string]]::new($keys).Count -lt $keys.Count) { $problem = 'keys' }
                        }
                    }
                    'secret' { $problem = 'secret' }
                    'other' { $problem = "type $($type.ToString())" }
                }
                if ($kind -eq 'object' -or $kind -eq 'cim') {
                    $keys = [Collections.Generic.List[string]]::new()
                    $inner = [Collections.ArrayList]::new()
                    foreach ($member in $members) { $keys.Add($member.Name); $null = $inner.Add($member.Value) }
                }
                if ($problem -and -not $Json['Problem']) { $Json['Problem'] = $problem }
                if ($null -ne $inner) {
                    $null = $out.Append($lead + $(if ($null -eq $keys) { '[' } else { '{' }))
                    & $__np['WriteMembers'] $Json $keys $inner ($Level + 1)
                    if ($Json['Stopped']) { return }
                    $lead = ''
                    $word = if ($null -eq $keys) { ']' } else { '}' }
                }
            }
            if ($null -ne $text) {
                if ($text.Length -gt $most) { $stop = 'large'; break }
                $word = '"' + $text.Replace('\', '\\').Replace('"', '\"') + '"'
            }
            if ($out.Append($lead + $word).Length -gt $most) { $stop = 'large'; break }
        }
    }
    if ($stop) {
        if (-not $Json['Problem']) { $Json['Problem'] = $stop }
        $Json['Stopped'] = $true
    }
}.Ast.GetScriptBlock()
