param($Arguments)

# The provider only hands over the hive. Its cmdlets would read / as a separator and some names as
# patterns, and New-Item -Force would empty a key that exists. A key's own methods take names literally.
$hive = Get-Item -LiteralPath "Registry::$($Arguments.Hive)"
$subKey = [string]$Arguments.SubKey
$valueName = [string]$Arguments.ValueName
$operation = $Arguments.Operation
$path = "$($Arguments.Hive)\$subKey"

function Test-Value($Key) {
    foreach ($name in $Key.GetValueNames()) {
        if (Test-SameName $name $valueName) { return $true }
    }
    $false
}

function Read-Value($Key, [string]$Name) {
    $entry = @{ Name = $Name; Type = [string]$Key.GetValueKind($Name) }
    $data = $Key.GetValue($Name)
    if ($data -is [byte[]]) { $entry.Base64 = [Convert]::ToBase64String($data) }
    elseif ($data -is [string[]]) { $entry.Lines = @(foreach ($line in $data) { $line }) }
    else { $entry.Text = [string]$data }
    $entry
}

function Write-Value($Key) {
    switch ($Arguments.Type) {
        'DWord' { $data = [int]$Arguments.Value }
        'QWord' { $data = [long]$Arguments.Value }
        'MultiString' { $data = [string[]]@($Arguments.Value) }
        'Binary' { $data = [Convert]::FromBase64String($Arguments.Value) }
        default { $data = [string]$Arguments.Value }
    }
    $Key.SetValue($valueName, $data, [Microsoft.Win32.RegistryValueKind]$Arguments.Type)
}

$needsWriteAccess = $operation -in 'write', 'deleteValue'
$key = $hive.OpenSubKey($subKey, $needsWriteAccess)
$existed = $null -ne $key
try {
    if (-not $existed) {
        if ($operation -in 'write', 'createKey') { $key = $hive.CreateSubKey($subKey) }
        elseif ($operation -notin 'exists', 'deleteKey') { throw "There is no registry key '$path'." }
    }
    if ($operation -in 'read', 'deleteValue' -and -not (Test-Value $key)) {
        throw "The registry key '$path' has no value named '$($Arguments.ShownValueName)'."
    }
    switch ($operation) {
        'read' { return Read-Value $key $valueName }
        'listValues' { return @{ Entries = @(foreach ($name in $key.GetValueNames()) { Read-Value $key $name }) } }
        'listSubKeys' { return @{ Names = @(foreach ($name in $key.GetSubKeyNames()) { $name }) } }
        'exists' { if ($existed -and $Arguments.ShownValueName) { $existed = Test-Value $key } }
        'write' { Write-Value $key }
        'deleteValue' { $key.DeleteValue($valueName) }
        'deleteKey' { if ($existed) { $hive.DeleteSubKeyTree($subKey, $false) } }
    }
    @{ Existed = [bool]$existed }
}
finally {
    if ($null -ne $key) { $key.Close() }
}
