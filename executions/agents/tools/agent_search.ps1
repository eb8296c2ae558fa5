# The bytes around the first or last lines that hold a text. It reads in blocks, so any size will do.
param($Arguments)
trap { throw (Get-Reason $_) }

# One character a byte, so that an index is an offset.
$bytewise = [Text.Encoding]::GetEncoding(28591)
$ignoringCase = [StringComparison]::OrdinalIgnoreCase
$block = 1MB
$offsets = [Collections.Generic.List[long]]::new()
$hits = [Collections.Generic.List[hashtable]]::new()

$stream = Open-AgentFile $Arguments.Path
try {
    $length = $stream.Length
    $mark = Read-Part $stream 0 2
    $encoding = switch ([BitConverter]::ToString($mark)) {
        'FF-FE' { [Text.Encoding]::Unicode }
        'FE-FF' { [Text.Encoding]::BigEndianUnicode }
        default { [Text.Encoding]::UTF8 }
    }
    $query = $bytewise.GetString($encoding.GetBytes([string]$Arguments.Query))
    $blocks = [long][Math]::Ceiling($length / $block)
    for ([long]$done = 0; $done -lt $blocks -and $offsets.Count -lt $Arguments.MostLines; $done++) {
        $start = $block * $(if ($Arguments.Last) { $blocks - 1 - $done } else { $done })
        $text = $bytewise.GetString((Read-Part $stream $start ($block + $query.Length - 1)))
        $from = if ($Arguments.Last) { $text.Length - 1 } else { 0 }
        while ($from -ge 0 -and $offsets.Count -lt $Arguments.MostLines) {
            if ($Arguments.Last) { $found = $text.LastIndexOf($query, $from, $ignoringCase) }
            else { $found = $text.IndexOf($query, $from, $ignoringCase) }
            if ($found -lt 0) { break }
            $offsets.Add($start + $found)
            $from = if ($Arguments.Last) { $text.LastIndexOf([char]10, $found) } else { $text.IndexOf([char]10, $found + 1) }
        }
    }
    foreach ($offset in $offsets) {
        $start = [Math]::Max([long]0, $offset - $Arguments.Margin)
        $around = Read-Part $stream $start ($offset - $start + $Arguments.Margin)
        $hits.Add(@{ Offset = $offset; Start = $start; Bytes = [Convert]::ToBase64String($around) })
    }
}
finally { $stream.Dispose() }
@{ Hits = $hits; Length = $length; Mark = [Convert]::ToBase64String($mark) }
