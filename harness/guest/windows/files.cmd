@echo off
rem files.cmd PATH...: prints each of these that is a file, and every file below each that is a folder.
:next
if "%~1"=="" exit /b 0
if not exist "%~1" goto done
set kind=%~a1
if not "%kind:~0,1%"=="d" goto file
dir /s /b /a-d "%~1" 2>nul
goto done
:file
for %%f in ("%~1") do echo %%~f
:done
shift
goto next
