package scaleway

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/scaleway/scaleway-sdk-go/validation"
	"go.yaml.in/yaml/v2"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

const defaultEndpoint = "https://api.scaleway.com"

// login is what one source gives, or all of them together.
type login struct {
	endpoint, project string
	secretKey         fleet.Secret
}

// or fills in what is missing from another source.
func (l login) or(p *scw.Profile) login {
	return login{
		endpoint:  cmp.Or(l.endpoint, strings.TrimSpace(valueOf(p.APIURL))),
		project:   cmp.Or(l.project, strings.TrimSpace(valueOf(p.DefaultProjectID))),
		secretKey: cmp.Or(l.secretKey, fleet.Secret(strings.TrimSpace(valueOf(p.SecretKey)))),
	}
}

func (a *Account) readLogin(account *config.Cloud) (login, error) {
	l, err := a.gatherLogin(account)
	l.endpoint = strings.TrimRight(cmp.Or(l.endpoint, defaultEndpoint), "/")
	switch table := "cloud." + account.Name; {
	case err != nil:
		return login{}, err
	case l.secretKey == "":
		return login{}, fmt.Errorf("%s has no secret key: set secret_key_file, or SCW_SECRET_KEY in the environment, or run `scw init`", table)
	case !validation.IsSecretKey(l.secretKey.Reveal()):
		return login{}, fmt.Errorf("%s: the secret key (secret_key_file, SCW_SECRET_KEY or the profile's) must be a UUID and nothing else; "+
			"what begins with SCW is the access key", table)
	case !validation.IsProjectID(l.project):
		return login{}, fmt.Errorf("%s needs the project's ID, a UUID: set project_id, or SCW_DEFAULT_PROJECT_ID in the environment", table)
	case !adapter.IsEndpoint(l.endpoint):
		return login{}, fmt.Errorf("%s.endpoint (or SCW_API_URL) must be a URL such as %s", table, defaultEndpoint)
	}
	return l, nil
}

// gatherLogin puts a profile that the account names above the environment, which all accounts share.
func (a *Account) gatherLogin(account *config.Cloud) (l login, err error) {
	l = login{endpoint: a.Endpoint, project: a.ProjectID}
	if a.SecretKeyFile != "" {
		if l.secretKey, err = config.ReadSecret(a.SecretKeyFile); err != nil {
			return login{}, fmt.Errorf("cloud.%s.secret_key_file: %w", account.Name, err)
		}
	}
	environment := scw.LoadEnvProfile()
	if a.Profile == "" {
		l = l.or(environment)
		if l.secretKey != "" && l.project != "" {
			return l, nil
		}
	}
	profile, err := readProfile(cmp.Or(a.Profile, os.Getenv(scw.ScwActiveProfileEnv)))
	if err != nil {
		return login{}, fmt.Errorf("cloud.%s.profile: %w", account.Name, err)
	}
	return l.or(profile).or(environment), nil
}

// readProfile reads Scaleway's own file. The SDK's loader would print to
// standard output, and quote the file, secrets included, in its errors.
func readProfile(name string) (*scw.Profile, error) {
	path := scw.GetConfigPath()
	if _, err := os.Stat(path); err != nil && os.Getenv(scw.ScwConfigPathEnv) == "" {
		other := strings.TrimSuffix(path, ".yaml") + ".yml"
		if _, err := os.Stat(other); err == nil {
			path = other
		}
	}
	content, err := config.ReadFile(path)
	// With no home folder, the SDK gives the working one as the path.
	if name == "" && (errors.Is(err, fs.ErrNotExist) || path == ".") {
		return &scw.Profile{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	var file scw.Config
	if yaml.Unmarshal([]byte(content), &file) != nil {
		return nil, fmt.Errorf("%s is not a Scaleway configuration file in YAML; `scw config validate` says what is wrong", path)
	}
	name = cmp.Or(name, valueOf(file.ActiveProfile), scw.DefaultProfileName)
	if name != scw.DefaultProfileName && file.Profiles[name] == nil {
		return nil, fmt.Errorf("%s has no profile %q; `scw config dump` shows what it has", path, name)
	}
	return file.GetProfile(name)
}
