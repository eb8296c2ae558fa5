param($Arguments)
trap { throw (Get-Reason $_) }

$path = Resolve-AllowedPath $Arguments.Path
Assert-Kind $path 'file'
# The .NET Framework's default SHA-2 classes are refused on a machine in FIPS mode; these are not.
$typeName = if ($OnWindows) { "$($Arguments.Algorithm)CryptoServiceProvider" } else { $Arguments.Algorithm }
$type = [type]"Security.Cryptography.$typeName"
$hasher = if ($OnWindows) { $type::new() } else { $type::Create() }
$stream = Open-ForReading $path
try { @{ Hash = [BitConverter]::ToString($hasher.ComputeHash($stream)).Replace('-', '') } }
finally {
    $stream.Dispose()
    $hasher.Dispose()
}
