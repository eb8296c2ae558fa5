# UNC paths. shares.py has put the shares that this step may open into $Arguments.Shares.

function Test-Share([string]$Path) { $Path -match '^[\\/]{2}' }

function Resolve-Share([string]$Path) {
    foreach ($share in $Arguments.Shares) {
        if (($Path.Replace('/', '\') + '\').StartsWith("$share\", [StringComparison]::OrdinalIgnoreCase)) { return $share }
    }
    throw "'$Path' is refused, because it leads to a UNC path."
}

# Without this, every file on a share that is gone would merely not exist.
function Assert-ShareIsThere([string]$Path) {
    $share = Resolve-Share $Path
    if ((Get-Kind (Get-FullPath $share)) -eq 'missing') { throw [IO.IOException]::new("The share '$share' cannot be reached.") }
}

# What to add to an error's message if a share has turned a remote session away.
function Get-SecondHopAdvice($Exception) {
    if (-not $Arguments.IsSecondHop -or -not $Arguments.Shares.Count -or $Exception.Message -match '[A-Za-z]:\\') { return }
    # Access denied, locally and by the network; not authenticated; no logon session; logon failure; no guests.
    $isDenied = $Exception -is [UnauthorizedAccessException] -or
        ($Exception -is [IO.IOException] -and ($Exception.HResult -band 0xFFFF) -in 5, 65, 1244, 1312, 1326, 1272)
    if (-not $isDenied) { return }
    ' The likely cause is the second hop: a machine that is reached over WinRM cannot pass the credential on to a share.' +
        ' Run the step on the file server with a local path, or on localhost as the account of the worker,' +
        " or set the machine's authentication to CredSSP."
}
