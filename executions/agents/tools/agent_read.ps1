# A part of a file, packed. A negative offset counts from the end.
param($Arguments)
trap { throw (Get-Reason $_) }

$stream = Open-AgentFile $Arguments.Path
try {
    $length = $stream.Length
    [long]$offset = $Arguments.Offset
    if ($offset -lt 0) { $offset = [Math]::Max([long]0, $length + $offset) }
    $offset = [Math]::Min($offset, $length)
    $start = [Math]::Max([long]0, $offset - $Arguments.Margin)
    $mark = Read-Part $stream 0 2
    $bytes = Read-Part $stream $start ($offset - $start + $Arguments.Count + $Arguments.Margin)
}
finally { $stream.Dispose() }

$packed = [IO.MemoryStream]::new()
$packer = [IO.Compression.GZipStream]::new($packed, [IO.Compression.CompressionMode]::Compress)
$packer.Write($bytes, 0, $bytes.Length)
$packer.Dispose()
@{
    Length = $length; Offset = $offset; Start = $start
    Mark = [Convert]::ToBase64String($mark); Packed = [Convert]::ToBase64String($packed.ToArray())
}
