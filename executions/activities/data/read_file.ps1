# A file's bytes, for a query that runs on the server.
param($Arguments)
trap { throw (Get-Reason $_) }

$path = Resolve-AllowedPath $Arguments.Path
Assert-Kind $path 'file'
@{ Bytes = [Convert]::ToBase64String((Read-LimitedFile $path $Arguments.MostMiB)) }
