@echo off
rem record-msiexec.cmd /i FILE [ARGUMENT...]: runs an MSI or EXE installer and records its exit code, which
rem otherwise only its caller would learn. An agent can be told to run it in place of msiexec.
rem Some installers kill each process whose command line names their product, unless it also has "msiexec".
set marks=C:\ProgramData\harness\marks
>%marks%\installer echo running
if /i "%~x2"==".msi" goto msi
set line=%*
%line:~3%
goto end
:msi
msiexec %* /qn /norestart /l*v %marks%\installer.log
:end
set code=%errorlevel%
>%marks%\installer echo exited %code%
exit /b %code%
