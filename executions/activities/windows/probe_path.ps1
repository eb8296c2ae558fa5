param($Arguments)

try { $path = Resolve-AllowedPath $Arguments.Path }
catch {
    # A rule that forbids the path, unlike an error of the file system, will hold at the next try too.
    if ($_.Exception.WasThrownFromThrowStatement) { return @{ Refusal = [string]$_.Exception.Message } }
    throw (Get-Reason $_)
}
@{ IsMet = (Get-Kind $path) -ne 'missing' }
