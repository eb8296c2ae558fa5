# Reads a log with .NET's reader. Get-WinEvent has no bookmarks, and fails on a message that it cannot render.
#
# A forwarded event keeps its source's record id. Only its bookmark has its Number, the place in this log.

$AnyMember = [Reflection.BindingFlags]'Instance, Public, NonPublic'

function Open-Log([string]$Condition, [bool]$Backwards) {
    $xpath = if ($Condition) { "*[System[$Condition]]" } else { '*' }
    $query = New-Object -TypeName Diagnostics.Eventing.Reader.EventLogQuery -ArgumentList $Arguments.LogName, 'LogName', $xpath
    $query.ReverseDirection = $Backwards
    try { $reader = New-Object -TypeName Diagnostics.Eventing.Reader.EventLogReader -ArgumentList $query }
    catch { throw "The log '$($Arguments.LogName)' cannot be read: $($_.Exception.GetBaseException().Message)" }
    # The usual 64 events can be more than one call to the service carries, which fails that call every time.
    $reader.BatchSize = 16
    $reader
}

# The .NET Framework makes neither a bookmark's text nor its constructor public.
function Get-BookmarkText($Bookmark) {
    foreach ($name in 'BookmarkXml', 'BookmarkText') {
        if ($property = $Bookmark.GetType().GetProperty($name, $AnyMember)) { return $property.GetValue($Bookmark) }
    }
}

# $Model is any bookmark of the same log.
function New-Bookmark($Model, [long]$Number) {
    $channel = [regex]::Match((Get-BookmarkText $Model), 'Channel=([''"]).*?\1').Value
    $text = "<BookmarkList><Bookmark $channel RecordId='$Number' IsCurrent='true'/></BookmarkList>"
    $Model.GetType().GetConstructor($AnyMember, $null, [type[]]@([string]), $null).Invoke([object[]]@([string]$text))
}

# The next event as Record, Number and Ticks, or nothing at the end.
function Read-Next($Reader) {
    $record = $Reader.ReadEvent()
    if ($null -eq $record) { return }
    $number = [regex]::Match((Get-BookmarkText $record.Bookmark), 'RecordId=[''"](\d+)').Groups[1].Value
    if (-not $number) { throw "An event in '$($Arguments.LogName)' has no usable bookmark." }
    $ticks = if ($record.TimeCreated) { $record.TimeCreated.ToUniversalTime().Ticks } else { 0 }
    @{ Record = $record; Number = [long]$number; Ticks = [long]$ticks }
}

# Stops at the first event for which $Take is true, and returns it.
function Search-Log([string]$Condition, $From, [switch]$Backwards, [scriptblock]$Take = { $true }) {
    $reader = Open-Log $Condition $Backwards
    try {
        # If that event is gone, this leads to the next one; past the end, to the last one.
        if ($From) { $reader.Seek($From, [long]0) }
        while ($found = Read-Next $reader) {
            if (& $Take $found) { return $found }
            $found.Record.Dispose()
        }
    }
    finally { $reader.Dispose() }
}
