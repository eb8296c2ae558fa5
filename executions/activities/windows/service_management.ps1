param($Arguments)

function Set-StartType([string]$Name, [string]$StartupType) {
    # Set-Service in 5.1 knows no delayed start.
    $modes = @{ Automatic = 'auto'; AutomaticDelayedStart = 'delayed-auto'; Manual = 'demand'; Disabled = 'disabled' }
    Invoke-SystemProgram 'sc.exe' @('config', $Name, 'start=', $modes[$StartupType])
}

if ($Arguments.Action -eq 'create') {
    $isDelayed = $Arguments.StartupType -eq 'AutomaticDelayedStart'
    $optional = @{}
    if ($Arguments.DisplayName) { $optional.DisplayName = $Arguments.DisplayName }
    if ($Arguments.Description) { $optional.Description = $Arguments.Description }
    $startupType = if ($isDelayed) { 'Automatic' } else { $Arguments.StartupType }
    $service = New-Service -Name $Arguments.ServiceName -BinaryPathName $Arguments.BinaryPath -StartupType $startupType @optional
}
else {
    $service = Find-Service $Arguments.ServiceName
}

$text = ''
try {
    switch ($Arguments.Action) {
        'status' {
            return @{ Name = [string]$service.Name; Status = [string]$service.Status; StartType = [string]$service.StartType }
        }
        'start' { Start-Service -InputObject $service }
        'stop' { Stop-Service -InputObject $service -Force }
        'restart' { Restart-Service -InputObject $service -Force }
        'setStartType' { $text = Set-StartType $service.Name $Arguments.StartupType }
        'create' {
            if ($isDelayed) { $null = Set-StartType $service.Name $Arguments.StartupType }
            $text = $service.Name
        }
        'delete' {
            if ($service.Status -ne 'Stopped') { Stop-Service -InputObject $service -Force }
            $text = Invoke-SystemProgram 'sc.exe' @('delete', $service.Name)
        }
    }
}
finally {
    # Windows removes a deleted service only once the last handle to it is closed.
    $service.Dispose()
}
@{ Text = [string]$text }
